import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.scaffold.lockfile import read_lock
from arcli.scaffold.marketplace import read_plugins
from arcli.scaffold.tree import SourceTree
from tests.support.skill_files import document, zipped

MARKETPLACE = ".claude-plugin/marketplace.json"


def listing(**entry):
    return {"plugins": [{"name": "office", "description": "For offices.", **entry}]}


def publish(repository, files):
    for name, content in files.items():
        repository.write(name, json.dumps(content, indent="\t"))
    repository.commit()


@pytest.mark.parametrize(
    ("files", "skills"),
    [
        ({MARKETPLACE: listing(source="./", skills=["./skills/tone"])}, ["tone"]),
        ({MARKETPLACE: listing(source="./plugins/office")}, ["memo"]),
        (
            {MARKETPLACE: listing(source="office") | {"metadata": {"pluginRoot": "./plugins"}}},
            ["memo"],
        ),
        (
            {
                ".agents/plugins/marketplace.json": listing(
                    source={"source": "local", "path": "plugins/office"}
                )
            },
            ["memo"],
        ),
        (
            {
                MARKETPLACE: listing(source="plugins/office"),
                "plugins/office/.claude-plugin/plugin.json": {"skills": "./extra"},
            },
            ["agenda", "memo"],
        ),
        (
            {
                ".github/plugin/marketplace.json": listing(source="plugins/thin"),
                "plugins/thin/plugin.json": {"extensions": {"x": {"skills": ["./skills/report/"]}}},
            },
            ["report"],
        ),
    ],
)
def test_the_layouts_of_a_plugin(workspace, kit, files, skills):
    kit.skill("memo", under="plugins/office/skills")
    kit.skill("agenda", under="plugins/office/extra")
    publish(kit, files)
    assert (
        f"office  ({len(skills)} skill"
        in workspace.run("skills", "add", "acme/kit", "--list").stdout
    )
    workspace.run("skills", "add", "office@acme/kit")
    assert list(read_lock(workspace.path)) == skills


def test_a_skill_outranks_a_plugin_of_its_name(workspace, kit):
    plugins = [{"name": name, "source": "./"} for name in ("tone", "office")]
    publish(kit, {MARKETPLACE: {"plugins": plugins}})
    for arguments, count in (
        (["--skill", "tone"], 1),
        (["--plugin", "tone"], 2),
        (["--skill", "office"], 2),
    ):
        done = workspace.run("skills", "add", "acme/kit", *arguments)
        assert f"Checked {count} skill" in done.stdout


def test_a_plugin_in_another_repository_is_locked_to_that_one(workspace, github, kit):
    pinned = kit.git("rev-parse", "HEAD")
    kit.skill("later")
    kit.commit()
    source = {"source": "github", "repo": "acme/kit", "ref": "main", "sha": pinned}
    publish(github.repository("acme/market"), {MARKETPLACE: listing(source=source)})
    listed = workspace.run("skills", "add", "acme/market", "--list").stdout
    assert "office  (in https://github.com/acme/kit)" in listed
    done = workspace.run("skills", "add", "acme/market", "--plugin", "office")
    assert f"From https://github.com/acme/kit at {pinned[:12]}" in done.stdout
    assert list(read_lock(workspace.path)) == ["report", "tone"]


def test_a_downloaded_zip_of_a_marketplace(workspace):
    files = {
        f"kit-main/{MARKETPLACE}": json.dumps(listing(source="./office")),
        "kit-main/office/skills/report/SKILL.md": document(),
        "kit-main/tone/SKILL.md": document(name="tone"),
    }
    workspace.run("skills", "add", workspace.write("kit.zip", zipped(files)), "--plugin", "office")
    assert list(read_lock(workspace.path)) == ["report"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(listing(source="../..")), "lies outside its source"),
        (json.dumps(listing(source={"source": "url", "url": "file:///x"})), "not a remote git"),
        (json.dumps(listing(source={"source": "npm", "package": "x"})), "`npm`"),
        (json.dumps(listing(source="./docs")), "has no skills"),
        (json.dumps(listing(name="offices")), "Did you mean `offices`?"),
        ('{"plugins": [}', f"cannot be read: {MARKETPLACE}:1:"),
        ("{}", "not a plugin marketplace"),
    ],
)
def test_a_bad_plugin_does_not_hide_the_skills(workspace, text, cause):
    workspace.skill("report", under="vendor")
    workspace.write(f"vendor/{MARKETPLACE}", text)
    assert cause in workspace.run("skills", "add", "vendor", "--plugin", "office", code=2).stderr
    assert "report" in workspace.run("skills", "add", "vendor", "--list").stdout


KEYS = st.sampled_from(["name", "source", "skills", "path", "url", "repo", "sha"])
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=10,
)


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=3))
def test_entries_of_any_shape_are_read_or_skipped(workspace, entries):
    odd = [entry | {"name": "odd"} for entry in entries]
    text = json.dumps({"plugins": [*odd, *listing(source="a")["plugins"]]})
    workspace.write(MARKETPLACE, text)
    plugins = read_plugins(SourceTree(workspace.path, unpacked=False), workspace.path)
    assert plugins["office"].folder == "a"
