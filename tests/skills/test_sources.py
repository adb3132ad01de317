import hashlib
import os
import sys

import pytest

from arcli.core.errors import SetupError
from arcli.core.folders import cache_folder
from arcli.skills import archive, download
from arcli.skills.discovery import find_skill_files
from arcli.skills.sources import SkillSource, parse_source
from tests.support.skill_files import document, serving, zipped

ZIP = zipped({"report/SKILL.md": document()})


def names(source):
    return [file.expected_name for file in source.open().skill_files()]


def test_skills_are_found_in_order_through_groups_and_links_once_each(workspace):
    for name, under in [("b", "skills"), ("a", "skills/group"), ("c", "elsewhere")]:
        workspace.skill(name, under=under)
    workspace.skill("inner", under="skills/b")
    workspace.skill("ignored", under="skills/node_modules")
    for link, target in {"c": "../elsewhere/c", "again": "b", "loop": ".", "self": "self"}.items():
        (workspace / "skills" / link).symlink_to(target)
    assert names(parse_source("skills", workspace.path)) == ["b", "c", "a"]
    nested = find_skill_files(workspace / "skills", nested=True)
    assert [file.expected_name for file in nested if file.nested] == ["inner"]


@pytest.mark.parametrize("prefix", ["", "report/", "repo-main/skills/report/", "report\\"])
def test_a_zip_works_whatever_wraps_its_skills(workspace, prefix):
    files = {f"{prefix}SKILL.md": document(), f"{prefix}run.sh": "echo", "__MACOSX/x/SKILL.md": ""}
    path = workspace.write("skills.zip", zipped(files, executable=[f"{prefix}run.sh"]))
    [file] = SkillSource.from_local_dir(path).open().skill_files()
    assert file.expected_name == ("report" if prefix else "")
    assert os.access(f"{file.folder}/run.sh", os.X_OK)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"a/SKILL.md": "", "../outside": "x"}), "leads out"),
        (zipped({"a/SKILL.md": "", "..\\outside": "x"}), "leads out"),
        (zipped({"/outside": "x"}), "leads out"),
        (zipped({"a/link": "../.."}, links=["a/link"]), "leads out"),
        (zipped({"a": "..", "a/outside": "x"}, links=["a"]), "same path"),
        (zipped({"big": b"0" * 2**21}), "unpacks to more than 1 MiB"),
        (ZIP[:-30], "cannot be read as a zip"),
    ],
)
def test_a_bad_zip_is_refused_whole(workspace, monkeypatch, content, cause):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(SetupError, match=f"bad.zip .*{cause}"):
        SkillSource.from_local_dir(workspace.write("bad.zip", content)).open()
    assert list((cache_folder() / "skills/zips").iterdir()) == []


def test_a_url_is_cached_refreshed_and_usable_offline(monkeypatch):
    files = {"/skills.zip": ZIP}
    with serving(files) as server:
        source = SkillSource.from_url(f"{server.url}/skills.zip")
        assert names(source) == names(source) == ["report"]
        assert len(server.asked) == 1
        files["/skills.zip"] = zipped({"newer/SKILL.md": document(name="newer")})
        monkeypatch.setattr(download, "FRESH_FOR", 0)
        assert names(source) == ["newer"]
    assert names(source) == ["newer"]
    assert "last download" in source.open().warning


def test_a_checksum_is_checked_and_then_needs_no_network(workspace, monkeypatch):
    monkeypatch.setattr(download, "FRESH_FOR", 0)
    with serving({"/s.zip": ZIP}) as server:
        with pytest.raises(SetupError, match="was expected"):
            SkillSource.from_url(f"{server.url}/s.zip", "0" * 64).open()
        url = f"{server.url}/s.zip#sha256={hashlib.sha256(ZIP).hexdigest()}"
        assert names(parse_source(url, workspace.path)) == ["report"]
    assert parse_source(url, workspace.path).open().warning == ""


def test_a_failed_download_names_the_source_without_its_secrets():
    with serving({}) as server, pytest.raises(SetupError, match=r"s\.zip.*404") as caught:
        SkillSource.from_url(server.url.replace("//", "//me:hunter2@") + "/s.zip?t=hunter2").open()
    assert "hunter2" not in str(caught.value)


def test_a_package_is_read_without_being_imported(workspace, monkeypatch):
    workspace.write("site/acme/__init__.py", "raise SystemExit")
    workspace.write("site/acme/data/more.zip", ZIP)
    workspace.skill("tone", under="site/acme/skills")
    monkeypatch.syspath_prepend(workspace / "site")
    assert names(parse_source("package:acme/skills", workspace.path)) == ["tone"]
    assert names(SkillSource.from_package("acme.data", "more.zip")) == ["report"]
    assert "acme" not in sys.modules


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("classpath:skills", "unknown scheme"),
        ("missing", "missing does not exist"),
        ("~nobody-at-all/x", "does not exist"),
        ("package:not_installed/skills", "not installed"),
        ("package:json/../x", "leads out"),
        ("https://example.com/s.zip#sha256=abc", "not a SHA-256"),
    ],
)
def test_a_bad_source_says_why(workspace, text, cause):
    with pytest.raises(SetupError, match=cause):
        parse_source(text, workspace.path).open()
