"""`run` does not wait for ever on a host, and nothing is lost by leaving it."""

from newsmill_demo import Newspaper


def test_a_run_leaves_a_host_that_is_down_and_a_later_one_finishes(cli, paper):
    cli.env |= {"NEWSMILL_MEDIA": "0", "NEWSMILL_HOST_PATIENCE": "0.5"}
    with Newspaper() as down:
        down.serve("/robots.txt", "", status=503)
        moved = f"{paper.url(9)}?redirect={down.url(9)}"
        jobs = cli.jobs([*map(down.url, range(5)), paper.url(5), moved])
        report = cli.json("run", jobs, status=1)
        assert (report["succeeded"], report["failed"], report["unfinished"]) == (1, 0, 6)
        [held] = report["held"]
        assert (f"http://{held['host']}", held["urls"]) == (down.origins[0], 5)
        assert "answered 503" in held["reason"]
        assert held["host"] in cli("status").stdout
        down.restore("/robots.txt")
        report = cli.json("run")
    assert (report["succeeded"], report["unfinished"], report["held"]) == (6, 0, [])


def test_a_run_does_not_sit_out_a_long_pause_for_pictures(cli, paper):
    for asset in paper.story(1).assets:
        paper.serve(asset.path, "", status=429, headers={"Retry-After": "3600"})
    said = cli("run", paper.url(1), "--host-patience", "0.5", status=1).stdout
    assert "1 URL unfinished" in said
    assert "asks for a pause until" in said
    assert len(cli.articles()) == 1


def test_a_disallowed_picture_is_not_fetched_and_its_article_is_done(cli, paper):
    picture = paper.story(1).assets[0].path
    paper.serve("/robots.txt", f"User-agent: *\nDisallow: {picture}")
    assert cli.json("run", paper.url(1))["succeeded"] == 1
    [letter] = cli.lines("dlq", "list", "--json")
    assert (letter["error_type"], paper.hits(picture)) == ("robots", 0)
