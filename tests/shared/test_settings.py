from pathlib import Path

import pytest

from newsmill.errors import SettingsError
from newsmill.settings import Settings, load_settings

FILE = Path("newsmill.toml")
DB_URL = "postgresql://mill:hunter2@127.0.0.1/news"


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_defaults_are_careful():
    settings = load_settings()
    assert (settings.allow_private, settings.resume, settings.db_url) == (False, True, None)
    assert (settings.host_rate, settings.media_rate, settings.max_attempts) == (2, 10, 4)
    assert "newsmill" in settings.user_agent


def test_every_setting_is_described():
    assert [name for name, field in Settings.model_fields.items() if not field.description] == []


def test_a_flag_beats_a_variable_which_beats_the_file(monkeypatch):
    FILE.write_text("max_workers = 1\nmax_attempts = 1\nhost_rate = 1\n")
    monkeypatch.setenv("NEWSMILL_MAX_WORKERS", "2")
    monkeypatch.setenv("NEWSMILL_MAX_ATTEMPTS", "2")
    monkeypatch.setenv("NEWSMILL_HOST_RATE", "")
    settings = load_settings(max_workers=3)
    assert (settings.max_workers, settings.max_attempts, settings.host_rate) == (3, 2, 1)


def test_database_url_counts_only_when_no_setting_names_a_database(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", DB_URL)
    assert load_settings().db_url.get_secret_value() == DB_URL
    FILE.write_text('db_url = "sqlite:///own.db"')
    assert load_settings().db_url.get_secret_value() == "sqlite:///own.db"


def test_a_file_saved_on_windows_reads():
    FILE.write_bytes(b"\xef\xbb\xbfmedia = false\r\nsite = 'thanhnien'\r\n")
    assert (load_settings().media, load_settings().site) == (False, "thanhnien")


def test_a_folder_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load_settings(data_dir="~/mill").data_dir == tmp_path / "mill"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_workers", "0"),
        ("max_workers", "many"),
        ("host_rate", "-1"),
        ("host_rate", "nan"),
        ("request_timeout", "inf"),
        ("media", "perhaps"),
        ("user_agent", "mill\r\nCookie: a"),
        ("user_agent", "mill\n"),
    ],
)
def test_a_bad_value_is_refused_by_name(monkeypatch, name, value):
    monkeypatch.setenv(f"NEWSMILL_{name.upper()}", value)
    with pytest.raises(SettingsError, match=f"^setting {name}: "):
        load_settings()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"max_wokers = 3", "newsmill.toml: there is no setting named max_wokers"),
        (b"max_workers =", r"cannot read newsmill.toml: .*(line 1|end of document)"),
        (b"site = 'caf\xe9'", "cannot read newsmill.toml: .*utf-8"),
        (b"max_workers = 0\nhost_rate = -1", "max_workers.*; .*host_rate"),
    ],
)
def test_a_bad_file_is_refused_with_its_mistakes(content, complaint):
    FILE.write_bytes(content)
    with pytest.raises(SettingsError, match=complaint):
        load_settings()


def test_a_password_is_never_shown():
    settings = load_settings(db_url=DB_URL)
    assert "hunter2" not in f"{settings!r} {settings} {settings.model_dump_json()}"
    FILE.write_text(f'db_url = ["{DB_URL}"]\ndatabase = "{DB_URL}"')
    with pytest.raises(SettingsError, match="db_url") as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)
    assert caught.value.__suppress_context__
