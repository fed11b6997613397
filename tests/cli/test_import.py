def test_an_import_says_what_it_left_out_and_never_a_password(cli, paper):
    cli("run", cli.jobs([paper.url(0)]), "--data-dir", "old")
    picture = next((cli.folder / "old/storage/articles").rglob("001.*"))
    picture.unlink()
    done = cli("import", "--from", "old", status=1)
    assert "1 imported" in done.stdout
    assert f"{picture.name} of {paper.url(0)}" in done.stdout
    assert "secret" not in cli("import", "--from", "mysql://me:secret@db/news", status=2).stderr
