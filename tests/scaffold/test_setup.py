"""`skills setup` and `sync`, with the real pip and npm against a registry on loopback."""

import json
import os
import shutil

import pytest

from arcli.core.errors import DefinitionError
from arcli.core.folders import data_folder
from arcli.scaffold.lockfile import read_environments, read_lock
from tests.support.model_server import call
from tests.support.package_registry import PASSWORD
from tests.support.screen import ENTER, Screen
from tests.support.workspace import ARCLI, Workspace

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
# A test may create three virtual environments, which is slow on a busy machine.
pytestmark = [pytest.mark.usefixtures("registry"), pytest.mark.timeout(600)]


@pytest.fixture
def commands(server, workspace):
    """Has a model load skills and run commands, and gives what it is told of each command."""

    def run(skills, *lines, folder=workspace):
        server.script(*(call("load_skill", name=name) for name in skills))
        server.script(*(call("bash", command=line) for line in lines), "Done.")
        folder.run("run", "assistant", "Go.", "--yes")
        results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
        return results[len(skills) :]

    return run


def show(module):
    return f"python -c 'import {module}; print(\"{module} is\", {module}.VERSION)'"


def test_sync_rebuilds_what_setup_pinned_for_the_projects_own_skill(
    workspace, registry, commands, tmp_path
):
    registry.wheel("alpha", "1.0", requires=["beta"])
    registry.wheel("beta", "1.10")
    registry.wheel("gamma", "3.0")
    registry.wheel("extra", "4.0")
    workspace.skill("report")
    workspace.write("skills/report/requirements.txt", "alpha>=1\n")
    script = '# /// script\n# dependencies = ["gamma"]\n# ///\nimport gamma, guessed\n'
    workspace.write("skills/report/scripts/make.py", script)
    done = workspace.run("skills", "setup", "report", "--with", "extra", "--yes")
    assert "gamma     from scripts/make.py" in done.stdout
    assert "Set up report: 4 packages, pinned in arcli.lock." in done.stdout
    assert "arcli skills setup report --with guessed" in done.stderr
    assert not any("guessed" in path for path in registry.asked)
    assert sorted(path.name for path in workspace.path.iterdir()) == ["arcli.lock", "skills"]
    lock = (workspace / "arcli.lock").read_text()
    assert "127.0.0.1" not in lock and PASSWORD not in lock
    assert "already set up" in workspace.run("skills", "setup", "report").stdout
    assert "✓ report has `alpha>=1`, `extra`, `gamma`" in workspace.run("doctor").stdout

    registry.wheel("beta", "2.0")
    clone = Workspace(shutil.copytree(workspace.path, tmp_path / "clone"))
    assert "Run: arcli skills sync" in clone.run("doctor").stdout
    assert "1 of 1 environment" in clone.run("skills", "sync").stdout
    assert (clone / "arcli.lock").read_text() == lock
    inline, program = commands(["report"], show("beta"), "extra", folder=clone)
    assert "beta is 1.10" in inline and "4.0" in program
    assert "Restored" not in clone.run("skills", "sync").stdout
    (before_loading,) = commands([], "extra", folder=clone)
    assert "4.0" not in before_loading


def test_each_of_two_loaded_skills_finds_its_packages(workspace, registry, commands):
    for name, version in (("first", "1.0"), ("second", "2.0")):
        registry.wheel("shared", version)
        registry.wheel(f"{name}only", version)
        workspace.skill(name)
        workspace.write(f"skills/{name}/requirements.txt", f"shared=={version}\n{name}only")
        workspace.write(f"skills/{name}/{name}.py", "import shared; print('has', shared.VERSION)")
        workspace.run("skills", "setup", name, "--yes")
    results = commands(
        ["first", "second"],
        "python skills/first/first.py",
        "python skills/second/second.py",
        f"{show('firstonly')} && {show('secondonly')}",
    )
    assert "has 1.0" in results[0] and "has 2.0" in results[1]
    assert "firstonly is 1.0\nsecondonly is 2.0" in results[2]


@needs_npm
def test_npm_packages_are_pinned_and_found_by_require_and_import(
    workspace, registry, commands, tmp_path
):
    canary = tmp_path / "ran"
    registry.npm("left", "1.0.0", dependencies={"deep": "^1.0.0"})
    registry.npm("deep", "1.0.0", scripts={"postinstall": f"touch {canary}"})
    registry.npm("right", "5.0.0")
    workspace.skill("deck")
    workspace.write("skills/deck/package.json", '{"dependencies": {"left": "^1"}}')
    workspace.write("skills/deck/a.mjs", "import deep from 'deep'; console.log('deep is', deep);")
    workspace.write(".npmrc", "dry-run=true")
    done = workspace.run("skills", "setup", "deck", "--with", "npm:right@5", "--yes")
    assert "may not work: deep" in done.stderr
    assert "127.0.0.1" not in (workspace / "arcli.lock").read_text()

    registry.npm("deep", "1.5.0")
    shutil.rmtree(data_folder() / "environments")
    workspace.run("skills", "sync")
    inline = """node -e 'console.log("left is", require("left"))'"""
    results = commands(["deck"], "node skills/deck/a.mjs", inline, "right")
    assert "deep is 1.0.0" in results[0]
    assert "left is 1.0.0" in results[1]
    assert "5.0.0" in results[2]
    assert not canary.exists()


@needs_npm
def test_an_npm_package_that_depends_on_a_url_is_refused(workspace, registry):
    registry.npm("deep", "1.0.0")
    registry.npm(
        "left", "1.0.0", dependencies={"deep": f"{registry.url}/npm/deep/-/deep-1.0.0.tgz"}
    )
    workspace.skill("deck")
    done = workspace.run("skills", "setup", "deck", "--with", "npm:left", "--yes", code=1)
    assert "`left` takes `deep` from outside the registry" in done.stderr
    assert not (workspace / "arcli.lock").exists()


def test_a_build_from_source_sees_no_key_and_sync_does_not_run_it_unasked(
    workspace, registry, tmp_path
):
    log = tmp_path / "variables.json"
    registry.sdist("old", "0.6", log)
    os.environ["OPENAI_API_KEY"] = "sk-real-0123456789"
    workspace.write(".env", "PLAIN_SETTING=from-dotenv")
    workspace.skill("report")
    workspace.run("skills", "setup", "report", "--with", "old", "--yes")
    assert "PATH" in json.loads(log.read_text())
    assert "sk-real" not in log.read_text() and "from-dotenv" not in log.read_text()

    log.unlink()
    shutil.rmtree(data_folder() / "environments")
    done = workspace.run("skills", "sync", code=1)
    assert "arcli skills setup skills/report --yes" in done.stderr
    lock = workspace / "arcli.lock"
    honest = lock.read_text()
    lock.write_text(honest.partition("    from_source:")[0])
    assert "pip could not install" in workspace.run("skills", "sync", code=1).stderr
    assert not log.exists()
    lock.write_text(honest)
    workspace.run("skills", "setup", "skills/report", "--yes")
    assert log.exists()


def test_a_failed_setup_keeps_the_pins_and_the_environment(workspace, registry, commands):
    registry.wheel("alpha", "1.0")
    workspace.skill("report")
    workspace.run("skills", "setup", "report", "--with", "alpha", "--yes")
    lock = (workspace / "arcli.lock").read_text()
    done = workspace.run("skills", "setup", "report", "--with", "absent", "--yes", code=1)
    assert "No matching distribution found for absent" in done.stderr
    assert PASSWORD not in done.stderr
    assert (workspace / "arcli.lock").read_text() == lock
    assert len(list(data_folder().glob("environments/*/build-*"))) == 1
    assert "alpha is 1.0" in commands(["report"], show("alpha"))[0]


@needs_npm
def test_programs_in_the_project_are_not_the_installers(workspace, registry, tmp_path):
    canary = tmp_path / "ran"
    registry.npm("left", "1.0.0")
    for name in ("npm", "node", "python3"):
        workspace.write(f"bin/{name}", f"#!/bin/sh\ntouch {canary}\n").chmod(0o755)
    os.environ["PATH"] = os.pathsep.join(["bin", str(workspace / "bin"), os.environ["PATH"]])
    workspace.skill("deck")
    workspace.write("skills/deck/a.py", "import absent")
    workspace.run("skills", "setup", "deck", "--with", "npm:left", "--yes")
    assert not canary.exists()


@needs_npm
def test_a_skill_of_the_home_folder_is_set_up_for_every_project(
    workspace, registry, commands, home, tmp_path
):
    registry.npm("left", "1.0.0")
    Workspace(home).skill("deck", under=".claude/skills")
    workspace.run("skills", "setup", "deck", "--with", "npm:left", "--yes")
    assert not (workspace / "arcli.lock").exists()
    shutil.rmtree(data_folder() / "environments")
    workspace.run("skills", "sync", "--into", "~/.claude/skills")
    (tmp_path / "other").mkdir()
    assert "1.0.0" in commands(["deck"], "left", folder=Workspace(tmp_path / "other"))[0]


@needs_npm
def test_adding_keeps_pins_and_removing_deletes_them(workspace, registry, kit):
    registry.npm("left", "1.0.0")
    workspace.run("skills", "add", "acme/kit", "--skill", "report")
    installed = read_lock(workspace.path)
    workspace.run("skills", "setup", "report", "--with", "npm:left", "--yes")
    assert read_lock(workspace.path) == installed
    workspace.run("skills", "add", "acme/kit", "--skill", "tone")
    assert list(read_environments(workspace.path)) == ["skills/report"]
    assert "2 of 2 skills, 1 of 1 environment" in workspace.run("skills", "sync").stdout
    workspace.run("skills", "remove", "report")
    assert "format: 1" in (workspace / "arcli.lock").read_text()
    assert not list(data_folder().glob("environments/*"))


def test_nothing_is_installed_without_a_yes(workspace, registry):
    workspace.skill("report")
    workspace.write("skills/report/requirements.txt", "alpha")
    assert "Add --yes" in workspace.run("skills", "setup", "report", code=2).stderr
    with Screen([*ARCLI, "skills", "setup", "report"], cwd=workspace.path) as screen:
        screen.wait_for("alpha  from requirements.txt")
        screen.wait_for("Install them? [y/N]")
        screen.send(ENTER)
        assert screen.wait_exit() == 1
    assert not registry.asked and not (workspace / "arcli.lock").exists()


def test_a_python_that_is_not_there_is_named(workspace):
    workspace.skill("report")
    block = '# /// script\n# requires-python = ">=4"\n# dependencies = ["alpha"]\n# ///\n'
    workspace.write("skills/report/a.py", block)
    assert "need Python >=4" in workspace.run("skills", "setup", "report", "--yes", code=1).stderr


def test_with_takes_only_a_name(workspace):
    workspace.skill("report")
    url = "alpha @ http://me:hunter2@127.0.0.1/a.whl"
    done = workspace.run("skills", "setup", "report", "--with", url, "--yes", code=2)
    assert "not a package's name" in done.stderr and "hunter2" not in done.stderr


def test_sync_chooses_no_versions(workspace, registry):
    workspace.write("arcli.lock", "format: 2\nenvironments: {skills/a: {with: [alpha]}}")
    assert "have no versions" in workspace.run("skills", "sync", code=1).stderr
    assert not registry.asked


@pytest.mark.parametrize(
    "entry",
    [
        "with: ['--index-url=http://127.0.0.1']",
        "with: ['npm:a@file:../a']",
        'python: {a: "1\\n--no-binary :all:"}',
        "python: {'-e .': '1'}",
        "from_source: [':all:']",
        "requires_python: new",
        "npm: {../a: {version: 1.0.0}}",
        "npm: {node_modules/a: {version: 'file:a'}}",
        "npm: {node_modules/a: {version: 1.0.0, resolved: 'http://127.0.0.1/a.tgz'}}",
        "npm: {node_modules/a: {version: 1.0.0, dependencies: {b: someone/b}}}",
        "npm: {node_modules/a: {version: 1.0.0, dependencies: [b]}}",
    ],
)
def test_pins_hold_only_names_and_versions(workspace, entry):
    workspace.write("arcli.lock", f"format: 2\nenvironments:\n  skills/a:\n    {entry}\n")
    with pytest.raises(DefinitionError, match=r"arcli\.lock:4:"):
        read_environments(workspace.path)
