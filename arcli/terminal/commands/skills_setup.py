"""`arcli skills setup`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from arcli.scaffold.pins import Pins
    from arcli.skills.built_environment import EnvironmentPlace
    from arcli.skills.dependencies import Dependencies
    from arcli.skills.packages import Package

_WITH_HELP = "A package that the skill does not declare, such as 'pandas>=2' or npm:docx."


def setup(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    with_packages: Annotated[
        list[str] | None, typer.Option("--with", metavar="PACKAGE", help=_WITH_HELP)
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Install without asking.")] = False,
) -> None:
    """Install a skill's packages, and pin them in arcli.lock.

    They come from its PEP 723 blocks, requirements.txt and package.json, and from --with.
    They go into an environment outside the project, which commands use once the skill is loaded.
    """
    from arcli.core.diagnostics import has_errors
    from arcli.core.errors import DefinitionError, SetupError
    from arcli.scaffold.dependency_health import DependencyCheck
    from arcli.skills.built_environment import environment_place
    from arcli.skills.dependencies import declared_dependencies
    from arcli.terminal.commands.skills_scope import current_project, named_skill, print_warnings
    from arcli.terminal.output import warn

    extra = _parse_packages(with_packages or ())
    project = current_project()
    skill, _ = named_skill(name, project)
    if skill.folder is None:
        remedy = f"Move it to skills/{skill.name}/SKILL.md."
        raise SetupError(f"The skill `{skill.name}` has no folder of its own.", remedy)
    declared = declared_dependencies(skill.folder)
    if has_errors(declared.diagnostics):
        raise DefinitionError(declared.diagnostics)
    print_warnings(declared.diagnostics)
    place = environment_place(skill.name, skill.folder, project.root)
    _set_up(skill.name, place, declared, extra, project.root, yes=yes)
    for finding in DependencyCheck(project.root).undeclared(skill.name, skill.folder, declared):
        warn(f"{finding.text}.\n{finding.remedy}")


def _parse_packages(texts: Sequence[str]) -> list["Package"]:
    from arcli.core.errors import SetupError
    from arcli.core.http import shown_url
    from arcli.skills.packages import parse_package

    packages = []
    for text in texts:
        try:
            packages.append(parse_package(text))
        except ValueError as error:
            remedy = "Give one package to each --with, such as pandas, 'pandas>=2' or npm:docx@9."
            raise SetupError(f"`{shown_url(text)}` {error}.", remedy) from None
    return packages


def _set_up(
    name: str,
    place: "EnvironmentPlace",
    declared: "Dependencies",
    extra: Sequence["Package"],
    project_root: Path,
    *,
    yes: bool,
) -> None:
    from arcli.core.files import shown_path
    from arcli.scaffold import environment_build as build
    from arcli.scaffold.installer import Installer
    from arcli.scaffold.pins import Pins
    from arcli.terminal.output import say

    recorded = build.recorded_pins(place)
    pins = Pins(build.package_list(declared, recorded, extra))
    if not pins.wanted.packages:
        build.remove_environment(place)
        say(f"{name} declares no packages, so nothing was installed.")
        return
    if recorded and recorded.wanted == pins.wanted:
        pins = recorded
    if build.is_built(place, pins):
        say(f"{name} is already set up.")
        return
    _show(name, pins, declared)
    if not yes:
        _confirm()
    say("Installing...", "dim", stderr=True)
    pins = build.build_environment(place, pins, Installer(project_root))
    build.record_pins(place, pins)
    say(f"Set up {name}: {package_count(pins)}, pinned in {shown_path(build.lock_path(place))}.")
    warn_of_install_scripts(pins)


def _show(name: str, pins: "Pins", declared: "Dependencies") -> None:
    from arcli.terminal.output import say

    say(f"Packages for {name}:", "bold")
    packages = pins.wanted.packages
    width = max(len(str(package)) for package in packages)
    for package in packages:
        origin = "--with"
        if package not in pins.wanted.extra:
            origin = declared.packages[package]
        say(f"  {package!s:{width}}  from {origin}")
    note = "What they depend on is installed too."
    if any(package.ecosystem == "python" for package in packages):
        note += " A Python package with no wheel is built, which runs its code."
    say(note, "dim")


def _confirm() -> None:
    from arcli.core.errors import ArcliError, SetupError
    from arcli.terminal.commands.skills_scope import agrees
    from arcli.terminal.output import can_ask

    if not can_ask():
        raise SetupError("Nothing was installed, as there is no terminal to ask in.", "Add --yes.")
    if not agrees("Install them?"):
        raise ArcliError("Nothing was installed.")


def package_count(pins: "Pins") -> str:
    from arcli.core.text import plural

    return plural(len(pins.python or ()) + len(pins.npm), "package")


def warn_of_install_scripts(pins: "Pins") -> None:
    from arcli.scaffold.npm_install import skipped_install_scripts
    from arcli.terminal.output import warn

    names = skipped_install_scripts(pins)
    if names:
        warn(f"npm's install scripts are never run, so these may not work: {', '.join(names)}")
