import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

from newsmill.errors import SettingsError
from newsmill.profiles import Profiles

MINIMAL = 'version = 1\nhosts = ["gazette.test"]\n'


def load(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.toml").write_text(text, encoding="utf-8")
    return Profiles.load(folder)


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("https://thanhnien.vn/a.htm", "thanhnien"),
        ("https://m.thanhnien.vn:8443/a.htm", "thanhnien"),
        ("https://notthanhnien.vn/a.htm", "notthanhnien.vn"),
        ("https://www.thanhnien.vn.test/a.htm", "thanhnien.vn.test"),
    ],
)
def test_a_profile_covers_its_hosts_and_their_subdomains(url, site):
    assert Profiles.load().site_of(url) == site


def test_a_name_forces_a_profile_on_any_host():
    profiles = Profiles.load()
    assert profiles.for_url("http://127.0.0.1/a") is None
    assert profiles.for_url("http://127.0.0.1/a", "thanhnien").label == "thanhnien@1"


def test_an_unknown_name_lists_the_known_ones(tmp_path):
    with pytest.raises(SettingsError, match=r"'gazete'.*gazette, .*thanhnien"):
        load(tmp_path, gazette=MINIMAL).for_url("http://gazette.test/", "gazete")


@pytest.mark.parametrize("name", ["thanhnien", "mine"])
def test_the_users_profile_beats_the_built_in_one(tmp_path, name):
    profiles = load(tmp_path, **{name: 'version = 7\nhosts = "WWW.ThanhNien.vn"'})
    assert profiles.for_url("https://thanhnien.vn/a.htm").label == f"{name}@7"


def test_the_nearest_domain_wins(tmp_path):
    profiles = load(tmp_path, arts='version = 1\nhosts = "arts.gazette.test"', gazette=MINIMAL)
    assert profiles.site_of("http://m.arts.gazette.test/a") == "arts"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('hosts = ["gazette.test"]', "version: this key is required"),
        ('version = 1\nhosts = ["https://gazette.test/"]', "hosts[0]: "),
        (MINIMAL + 'name = "other"', "name: no such key"),
        (MINIMAL + 'timezone = "Asia/Nowhere"', "timezone: 'Asia/Nowhere' is not"),
        (MINIMAL + 'date_formats = ["%d/%m"]', "date_formats[0]: "),
        (MINIMAL + '[fields]\ntitel = "h1"', "fields.titel: no such key"),
        (MINIMAL + '[fields]\ntitle = ["h1", "h1["]', "fields.title[1].css: 'h1[' is not"),
        (MINIMAL + '[fields]\ntags = { css = "a", pattern = "(" }', "fields.tags[0].pattern: "),
        (MINIMAL + 'body = "div"', "body: should be a table"),
        (MINIMAL + '[[videos]]\ncss = "div"', "videos[0].attribute: this key is required"),
        ("version = ", "not valid TOML"),
    ],
)
def test_a_mistake_names_its_file_and_key(tmp_path, text, complaint):
    with pytest.raises(SettingsError, match=re.escape(f"gazette.toml: {complaint}")):
        load(tmp_path, gazette=text)


def test_two_files_may_not_claim_one_host(tmp_path):
    with pytest.raises(SettingsError, match=r"b\.toml: hosts: a\.toml already claims"):
        load(tmp_path, a=MINIMAL, b=MINIMAL)


def test_a_missing_folder_is_reported(tmp_path):
    with pytest.raises(SettingsError, match=r"sites_dir: cannot read .*nowhere"):
        Profiles.load(tmp_path / "nowhere")


def test_a_profile_can_be_sent_to_another_process():
    profile = Profiles.load().for_url("https://thanhnien.vn/")
    assert pickle.loads(pickle.dumps(profile)) == profile


def test_importing_profiles_loads_no_html_parser():
    code = "import sys, newsmill.profiles; sys.exit('selectolax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manuals_examples_are_valid(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/site-profiles.md").read_text(encoding="utf-8")
    examples = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    assert (
        load(tmp_path, gazette="\n".join(examples)).site_of("https://gazette.example/a")
        == "gazette"
    )
