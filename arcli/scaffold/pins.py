"""A skill's entry under `environments` in a lock file: what was asked for, and the versions.

Every value reaches pip or npm, so each is checked as it is read. None can hold a URL or a path.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import field
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from arcli.core.frozen import frozen
from arcli.core.node import Node
from arcli.skills.packages import NPM_NAME, Package, is_npm_version, parse_package

_KEYS = ("declared", "with", "requires_python", "python", "from_source", "npm")
_REMEDY = "Delete this skill's entry under `environments`, and run `arcli skills setup` again."
_PYTHON_NAME = r"[a-z0-9][a-z0-9-]*"
_VERSION = r"[0-9][0-9A-Za-z.!+-]*"
_NPM_PATH = rf"node_modules/{NPM_NAME}(?:/node_modules/{NPM_NAME})*"
_NPM_LISTS = ("dependencies", "optionalDependencies", "peerDependencies")
# What `npm ci` needs of an entry in package-lock.json. `resolved`, its URL, is left out.
NPM_FIELDS = (
    *("name", "version", "integrity", "bin", "os", "cpu", "libc", "optional", "peer", "inBundle"),
    *_NPM_LISTS,
    *("peerDependenciesMeta", "bundleDependencies", "hasInstallScript"),
)


@frozen(slots=True)
class PackageList:
    """What is to be installed for a skill, before versions are chosen."""

    declared: tuple[Package, ...] = ()
    # From `--with`.
    extra: tuple[Package, ...] = ()
    requires_python: str = ""

    @property
    def packages(self) -> list[Package]:
        """An extra package takes the place of declared ones of its name."""
        replaced = {package.identity for package in self.extra}
        kept = [package for package in self.declared if package.identity not in replaced]
        return sorted([*kept, *self.extra])


@frozen(slots=True)
class Pins:
    wanted: PackageList
    # The version of every Python package, indirect ones included. None until they are chosen, as
    # markers may leave nothing to install.
    python: Mapping[str, str] | None = None
    # The Python packages that had no wheel. Building one runs its code.
    from_source: tuple[str, ...] = ()
    # The entries of package-lock.json, by path.
    npm: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether versions have been chosen, for Python and for npm."""
        chosen = {"python": self.python is not None, "npm": bool(self.npm)}
        return all(chosen[package.ecosystem] for package in self.wanted.packages)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self.as_data(), sort_keys=True).encode()).hexdigest()

    def as_data(self) -> dict[str, Any]:
        data = {
            "declared": [str(package) for package in self.wanted.declared],
            "with": [str(package) for package in self.wanted.extra],
            "requires_python": self.wanted.requires_python,
            "python": self.python,
            "from_source": list(self.from_source),
            "npm": {path: dict(entry) for path, entry in self.npm.items()},
        }
        if self.python is None:
            del data["python"]
        return {key: value for key, value in data.items() if value or key == "python"}


def read_pins(node: Node) -> Pins:
    """Problems are reported to the node's source."""
    node.mapping(_KEYS)
    wanted = PackageList(
        _read_packages(node["declared"]),
        _read_packages(node["with"]),
        _read_specifier(node["requires_python"]),
    )
    python = _read_versions(node["python"])
    from_source = tuple(
        _read_matching(item, _PYTHON_NAME, "a package's name in lower case")
        for item in node["from_source"].items()
    )
    npm = {path: _read_npm_entry(entry) for path, entry in node["npm"].mapping().items()}
    return Pins(wanted, python, from_source, npm)


def outside_registry(entry: Mapping[str, Any]) -> list[str]:
    """The packages that an entry of package-lock.json takes from a URL, git or a path."""
    names = []
    for key in _NPM_LISTS:
        for name, version in entry.get(key, {}).items():
            if not is_npm_version(str(version)):
                names.append(name)
    return names


def _read_packages(node: Node) -> tuple[Package, ...]:
    packages = []
    for item in node.items():
        try:
            packages.append(parse_package(item.text()))
        except ValueError as error:
            item.error("wrong-type", f"This {error}.", _REMEDY)
    return tuple(packages)


def _read_versions(node: Node) -> dict[str, str] | None:
    if not node.given:
        return None
    versions = {}
    for name, version in node.mapping().items():
        _read_matching(version.key or version, _PYTHON_NAME, "a package's name in lower case")
        versions[name] = _read_matching(version, _VERSION, "a version")
    return versions


def _read_specifier(node: Node) -> str:
    try:
        return str(SpecifierSet(node.text()))
    except InvalidSpecifier:
        node.expected("a range of versions, such as >=3.11", _REMEDY)
        return ""


def _read_matching(node: Node, pattern: str, shape: str) -> str:
    text = node.text().strip()
    if not re.fullmatch(pattern, text, re.ASCII):
        node.error("wrong-type", f"This must be {shape}.", _REMEDY)
    return text


def _read_npm_entry(node: Node) -> dict[str, Any]:
    _read_matching(node.key or node, _NPM_PATH, "a package's path in node_modules")
    fields = node.mapping(NPM_FIELDS, required=("version",))
    entry = {key: value.value for key, value in fields.items()}
    entry["version"] = _read_matching(node["version"], _VERSION, "a version")
    if "name" in entry:
        entry["name"] = _read_matching(node["name"], NPM_NAME, "a package's name")
    for key in _NPM_LISTS:
        if key in entry:
            entry[key] = {name: value.text() for name, value in node[key].mapping().items()}
    for name in outside_registry(entry):
        node.error("wrong-type", f"`{name}` must come from the registry.", _REMEDY)
    return entry
