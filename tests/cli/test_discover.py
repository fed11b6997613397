import json


def test_a_sites_jobs_are_printed_for_load_and_nothing_is_written(cli, paper):
    printed = cli("discover", paper.origins[0], "--limit", 6).stdout
    jobs = [json.loads(line) for line in printed.splitlines()]
    assert [job["url"] for job in jobs] == [paper.url(number) for number in range(6)]
    assert jobs[0]["title"] == paper.story(0).title
    assert jobs[0]["sitemap_url"] == paper.origins[0] + "/feed.xml"
    assert not cli.data.exists()
    assert cli.json("load", "-", stdin=printed)["loaded"] == 6


def test_a_saved_index_lists_its_children_or_reports_those_that_fail(cli, paper):
    index = "<sitemapindex><sitemap><loc>/gone.xml</loc></sitemap></sitemapindex>"
    (cli.folder / "saved").write_text(index)
    [job] = cli.lines("discover", "saved", "--url", paper.origins[0], "--depth", 0)
    assert (job["url"], paper.requests) == (paper.origins[0] + "/gone.xml", [])
    assert "404" in cli("discover", "saved", "--url", paper.origins[0], status=1).stderr
    assert "no such file" in cli("discover", "missing", status=2).stderr
