import json

import pytest

from tests.enricher.model_server import ModelServer


@pytest.fixture
def model(cli, paper):
    model = ModelServer(paper, "openai")
    cli.env |= {f"NEWSMILL_{name.upper()}": str(value) for name, value in model.settings.items()}
    return model


def test_a_dry_run_is_read_in_trace_and_accepted_without_paying_again(cli, paper, model):
    schema = {"type": "object", "properties": {"place": {"type": "string"}}, "required": ["place"]}
    (cli.folder / "place.json").write_text(json.dumps(schema))
    cli("source", "add", cli.jobs([paper.url(0)]), "--no-persist", "--schema", "place.json")
    cli("run")
    assert (cli.json("status")["urls"]["normalized"], cli.articles()) == (1, [])
    assert '{"place":"Bến Mây"}' in cli("trace", paper.url(0)).stdout

    assert "1 article" in cli("source", "accept", "jobs").stdout
    assert cli.json("run")["succeeded"] == 1
    (article,) = cli.articles()
    assert (article["extra"], article["model_tags"]) == ({"place": "Bến Mây"}, ["town"])
    assert all(image["path"] for image in article["images"])
    assert (len(model.asked), paper.hits(paper.url(0))) == (2, 1)
    assert cli.json("replay", "enricher", "--dry-run", "--llm-prompt", "Be brief.")["calls"] == 1


def test_a_run_does_not_wait_for_a_spent_budget(cli, paper, model):
    jobs = cli.jobs(paper.url(n) for n in range(3))
    report = cli.json("run", jobs, "--no-media", "--llm-daily-tokens", 1, "--stop-grace", 0.5)
    assert (report["succeeded"], len(model.asked)) == (3, 1)
    assert report["unenriched"] >= 2
