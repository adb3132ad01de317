"""The packages and programs that skills need and do not find, seen without running their code."""

import json
import shutil
from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.machinery import PathFinder
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement

from arcli.core.errors import ArcliError, DefinitionError
from arcli.core.files import read_text
from arcli.core.frozen import frozen
from arcli.scaffold.installer import Installer
from arcli.skills.built_environment import BuiltEnvironment
from arcli.skills.discovery import FILE_NAME, bundled_files
from arcli.skills.packages import Ecosystem, Package
from arcli.skills.programs import PROGRAM_OF_MODULE, programs_started
from arcli.skills.script_imports import NODE_ENDINGS, foreign_imports, is_sample, own_modules

_PRINT_PATH = "import sys; sys.path.pop(0); import json; print(json.dumps(sys.path))"


@frozen
class ScriptNeeds:
    """What a skill's scripts and instructions use, whether or not a file declares it."""

    imports: Sequence[tuple[Ecosystem, str]]
    programs: Sequence[str]


def script_needs(folder: Path) -> ScriptNeeds:
    files = bundled_files(folder)
    own = own_modules(files)
    imports: set[tuple[Ecosystem, str]] = set()
    programs: set[str] = set()
    for name, text in _script_texts(folder, files):
        programs.update(programs_started(name, text))
        if name.endswith(".py"):
            imports.update(("python", module) for module, _ in foreign_imports(name, text, own))
        elif name.endswith(NODE_ENDINGS):
            imports.update(("npm", module) for module, _ in foreign_imports(name, text, own))
    programs.update(PROGRAM_OF_MODULE[name] for _, name in imports if name in PROGRAM_OF_MODULE)
    return ScriptNeeds(sorted(imports), sorted(programs))


def _script_texts(folder: Path, files: Sequence[str]) -> Iterator[tuple[str, str]]:
    for name in files:
        is_script = name.endswith((".py", ".sh", ".bash", *NODE_ENDINGS))
        if name == FILE_NAME or (is_script and not is_sample(name)):
            try:
                yield name, read_text(folder / name)
            except DefinitionError:
                continue


class InstalledPackages:
    """What a skill's commands would find: in its environment, or else on this machine."""

    def __init__(self, project_root: Path) -> None:
        self._root = project_root

    def has_import(
        self, ecosystem: Ecosystem, module: str, skill: Path, built: BuiltEnvironment | None
    ) -> bool:
        if ecosystem == "python":
            return PathFinder.find_spec(module, self._python_path(built)) is not None
        folders = [skill / "scripts", skill, *skill.parents]
        if built:
            folders.append(built.node)
        return any((folder / "node_modules" / module).exists() for folder in folders)

    def has_package(self, package: Package, skill: Path) -> bool:
        """Whether a skill that has no environment finds a package that it declares."""
        if package.ecosystem == "npm":
            return self.has_import("npm", package.name, skill, None)
        requirement = Requirement(str(package))
        if requirement.marker and not requirement.marker.evaluate():
            return True
        found = distributions(name=package.name, path=self._python_path(None))
        return any(requirement.specifier.contains(each.version, prereleases=True) for each in found)

    def has_program(self, program: str) -> bool:
        return shutil.which(program) is not None

    def _python_path(self, built: BuiltEnvironment | None) -> list[str]:
        if built and built.python.is_dir():
            return _site_packages(built.python)
        return self._usual_python_path

    @cached_property
    def _usual_python_path(self) -> list[str]:
        """Where the `python3` on PATH imports from. One in the project is not started."""
        python = shutil.which("python3")
        if python is None:
            return []
        installer = Installer(self._root)
        if python != installer.which("python3"):
            return _site_packages(Path(python).absolute().parents[1])
        try:
            output = installer.run([python, "-c", _PRINT_PATH], Path(self._root.anchor), "")
            return list(json.loads(output))
        except (ArcliError, ValueError):
            return []


def _site_packages(venv: Path) -> list[str]:
    return [str(folder) for folder in venv.glob("lib/*/site-packages")]
