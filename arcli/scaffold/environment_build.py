"""Building a skill's environment, and keeping its pins in the lock file."""

import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from arcli.core.errors import ArcliError
from arcli.scaffold.destination import FOLDER_LOCK_NAME, home_folders
from arcli.scaffold.installer import Installer
from arcli.scaffold.lockfile import LOCK_NAME, read_environments, write_environment
from arcli.scaffold.npm_install import install_npm
from arcli.scaffold.pins import PackageList, Pins
from arcli.scaffold.pip_install import install_python
from arcli.skills.built_environment import BuiltEnvironment, EnvironmentPlace
from arcli.skills.dependencies import Dependencies
from arcli.skills.packages import Package


def lock_path(place: EnvironmentPlace) -> Path:
    if any(place.root == folder.root for folder in home_folders()):
        return place.root / FOLDER_LOCK_NAME
    return place.root / LOCK_NAME


def recorded_pins(place: EnvironmentPlace) -> Pins | None:
    return read_environments(place.root, lock_path(place).name).get(place.key)


def record_pins(place: EnvironmentPlace, pins: Pins | None) -> None:
    """With None, the skill's entry is deleted."""
    write_environment(place.root, place.key, pins, lock_path(place).name)


def package_list(
    declared: Dependencies, recorded: Pins | None, extra: Iterable[Package] = ()
) -> PackageList:
    """What a skill declares now, with the packages of this and every earlier `--with`."""
    packages = list(extra)
    if recorded:
        packages = [*recorded.wanted.extra, *packages]
    latest = {package.identity: package for package in packages}
    return PackageList(
        declared=tuple(sorted(declared.packages)),
        extra=tuple(sorted(latest.values())),
        requires_python=str(declared.requires_python),
    )


def is_built(place: EnvironmentPlace, pins: Pins) -> bool:
    """Whether the environment holds these pins, and its Python is still there."""
    built = place.current()
    if built is None or built.fingerprint != pins.fingerprint:
        return False
    return not pins.python or (built.python / "bin" / "python").exists()


def build_environment(place: EnvironmentPlace, pins: Pins, installer: Installer) -> Pins:
    """Install, and return the pins with any versions that had to be chosen.

    The earlier build stays in use until the new one is whole. A virtual environment cannot be
    moved, so each build is made in a folder of its own.
    """
    earlier = place.current()
    try:
        place.folder.mkdir(parents=True, exist_ok=True)
        built = BuiltEnvironment(Path(tempfile.mkdtemp(prefix="build-", dir=place.folder)), "")
    except OSError as error:
        message = f"Cannot create a folder in {place.folder}: {error.strerror}."
        raise ArcliError(message, "Run this yourself, outside an agent's sandbox.") from None
    try:
        pins = install_python(pins, built.python, installer)
        pins = install_npm(pins, built, installer)
        place.make_current(replace(built, fingerprint=pins.fingerprint))
    except BaseException:
        shutil.rmtree(built.folder, ignore_errors=True)
        raise
    if earlier:
        shutil.rmtree(earlier.folder, ignore_errors=True)
    return pins


def remove_environment(place: EnvironmentPlace) -> None:
    """Delete a skill's packages and their pins."""
    if recorded_pins(place):
        record_pins(place, None)
    shutil.rmtree(place.folder, ignore_errors=True)
