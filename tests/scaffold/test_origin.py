from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import DefinitionError, SetupError
from arcli.scaffold.lockfile import Locked, read_lock, write_lock
from arcli.scaffold.origin import Origin, parse_origin

HUB = "https://github.com/acme/skills"


@pytest.mark.parametrize(
    ("text", "origin"),
    [
        (HUB, Origin("git", HUB)),
        (f"{HUB}@v1", Origin("git", HUB, ref="v1")),
        (f"{HUB}/tree/main/skills/pdf", Origin("git", HUB, "skills/pdf", "main")),
        (f"{HUB}/blob/v2/pdf/SKILL.md", Origin("git", HUB, "pdf", "v2")),
        (f"{HUB}/archive/main.zip", Origin("url", f"{HUB}/archive/main.zip")),
        ("acme/skills", Origin("git", HUB)),
        ("acme/skills@release/2", Origin("git", HUB, ref="release/2")),
        ("acme/skills/docs/pdf/SKILL.md#v1", Origin("git", HUB, "docs/pdf", "v1")),
        ("office@acme/skills", Origin("git", HUB, plugin="office")),
        ("git@host:a/b.git#v1", Origin("git", "git@host:a/b.git", ref="v1")),
        ("git+ssh://git@host/b@a/b#subdirectory=x", Origin("git", "ssh://git@host/b", "x", "a/b")),
        ("https://me:pw@host/b.git", Origin("git", "https://me:pw@host/b.git")),
        ("file:///srv/repo", Origin("git", "file:///srv/repo")),
        ("package:acme/skills", Origin("local", "package:acme/skills")),
    ],
)
def test_the_forms_of_a_source(workspace, text, origin):
    assert parse_origin(text, workspace.path) == origin


@pytest.mark.parametrize(
    ("address", "recorded"),
    [
        ("https://token@host/a.git", "https://host/a.git"),
        ("https://me:pw@host/a.zip?sig=abc&ref=main", "https://host/a.zip?ref=main"),
        ("ssh://git:pw@host/a", "ssh://git@host/a"),
        ("git@host:a.git", "git@host:a.git"),
        ("/code/shared/a", "../shared/a"),
    ],
)
def test_a_recorded_address_holds_no_credential(address, recorded):
    assert Origin("git", address).recorded(Path("/code/project")) == recorded


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format: 1", "format: 3\nnew: x", "Upgrade arcli"),
        ("report:", "re port:", "only letters"),
        ("report:", "../report:", "not in a folder of the project"),
        ("report:", "/tmp/report:", "not in a folder of the project"),
        ("report:", ".git/hooks/report:", "not in a folder of the project"),
        ("path: x", "path: ../x", "inside the source"),
        ("1" * 40, "--upload-pack=x", "full hash"),
        ("sha256", "sha", "Unknown key"),
    ],
)
def test_a_bad_lock_file_is_refused(workspace, old, new, cause):
    entries = {"report": Locked("git", "a.git", "0" * 64, "x", "y", "1.10", "1" * 40)}
    write_lock(workspace.path, entries)
    assert read_lock(workspace.path) == entries
    workspace.write("arcli.lock", (workspace / "arcli.lock").read_text().replace(old, new))
    with pytest.raises(DefinitionError, match=cause):
        read_lock(workspace.path)


@pytest.mark.parametrize("text", ["./acme/skills", "../acme/x", "dist/x.zip", "~/a/b", "office"])
def test_a_missing_path_is_not_taken_for_a_repository(workspace, text):
    with pytest.raises(SetupError, match="does not exist"):
        parse_origin(text, workspace.path)


PIECES = ["acme", "/", "..", ".", "@", "#", ":", ".git", "subdirectory=", "\\", HUB, "/tree/"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_source_is_refused_or_stays_inside_itself(workspace, text):
    try:
        path = Path(parse_origin(text, workspace.path).path)
    except SetupError:
        return
    assert not path.is_absolute()
    assert ".." not in path.parts
