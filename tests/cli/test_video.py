import av

from newsmill_demo import hls, video


def frames(path):
    with av.open(path) as container:
        assert container.streams.audio
        return sum(1 for _ in container.decode(video=0))


def test_streams_become_files_and_only_a_replay_of_the_resolver_looks_again(cli, paper, chromium):
    cli.env |= {
        "NEWSMILL_SITES_DIR": str(video.SITES),
        "NEWSMILL_USE_PLAYWRIGHT": "1",
        "NEWSMILL_CHROMIUM": chromium,
    }
    cli("run", paper.url(3), paper.origins[0] + video.PAGE)
    articles = cli.articles()
    assert [frames(cli.storage / a["videos"][0]["path"]) for a in articles] == [hls.FRAMES] * 2
    assert paper.hits(video.ADVERT) == 0

    paper.requests.clear()
    cli("replay", "parser")
    cli("run")
    assert paper.requests == []
    assert [(a["revision"], a["videos"]) for a in cli.articles()] == [
        (a["revision"], a["videos"]) for a in articles
    ]

    cli("replay", "resolver")
    cli("run")
    assert paper.hits(video.PAGE)
    assert paper.hits("/media/3/clip.mp4.json")
    assert not [seen for seen in paper.requests if seen.path.endswith(".ts")]
