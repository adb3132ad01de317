"""Where a skill is installed from: reading what the user typed, and fetching it."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from arcli.core.errors import SetupError
from arcli.core.files import absolute, expand_home
from arcli.core.frozen import frozen
from arcli.scaffold.git import public_url
from arcli.scaffold.lockfile import Kind, Locked
from arcli.scaffold.tree import GitTree, SourceTree
from arcli.skills.download import fetch
from arcli.skills.sources import parse_source

GITHUB = "https://github.com"

_GIT_ADDRESS = re.compile(r"git\+|(?:git|ssh|file)://|[\w.-]+@[\w.-]+:|.*\.git/?(?:@[^:]+)?$")
# ADDRESS@REF. An `@` before the path belongs to the user's name.
_ADDRESS_AND_REF = re.compile(r"(?P<address>(?:\w+://[^/]*|[^/]*:)?[^@]*)(?:@(?P<ref>.+))?")
# A repository's page, or that of a folder or a skill file in it.
_WEB_PAGE = re.compile(
    r"(https://(?:[^/@]+@)?(?:github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/[^/]+/[^/@]+)"
    r"(?:/?|@(?P<at>.+)|(?:/-)?/(?:tree|blob|src/branch|src)/(?P<ref>[^/]+)(?:/(?P<path>.*))?)"
)
# [PLUGIN@]OWNER/REPO[/FOLDER][@REF]
_SHORTHAND = re.compile(
    r"(?:(?P<plugin>\w[\w.-]*)@)?(?P<owner>[A-Za-z0-9][\w-]*)/(?P<repository>\.?[\w-][\w.-]*)"
    r"(?:/(?P<path>[^@]*))?(?:@(?P<ref>.+))?"
)
# Any other parameter may be a signature or a token.
_HARMLESS_PARAMETERS = ("dl", "download", "format", "path", "raw", "ref", "sha", "v", "version")


@frozen(slots=True)
class Origin:
    kind: Kind
    address: str
    # The folder within it to look in.
    path: str = ""
    # A branch, tag or commit. Empty for the default branch.
    ref: str = ""
    # The plugin that was named as PLUGIN@OWNER/REPO.
    plugin: str = ""

    @classmethod
    def of(cls, locked: Locked, root: Path) -> "Origin":
        """Where an entry of the lock file in `root` came from."""
        return cls(locked.kind, _located(locked.source, root), locked.path, locked.ref)

    def __str__(self) -> str:
        return public_url(self.address)

    def recorded(self, root: Path) -> str:
        """The address for the lock file: no credential in it, and a path relative to `root`."""
        if Path(self.address).is_absolute():
            return Path(os.path.relpath(self.address, root)).as_posix()
        if self.address.startswith(("ssh://", "git://")):
            return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", self.address)
        query = parse_qsl(urlsplit(self.address).query)
        kept = urlencode([pair for pair in query if pair[0] in _HARMLESS_PARAMETERS])
        address, mark, fragment = public_url(self.address).partition("#")
        if kept:
            address += f"?{kept}"
        return address + mark + fragment


class Fetcher:
    """Opens sources below a temporary folder, each once however many skills share it."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        # Failures are kept too, or each skill would wait for the same time-out.
        self._opened: dict[tuple[Kind, str, str], SourceTree | SetupError] = {}

    def open(self, origin: Origin) -> SourceTree:
        """The whole source, whatever the origin's `path`."""
        key = (origin.kind, origin.address, origin.ref)
        if key not in self._opened:
            try:
                self._opened[key] = self._open(origin)
            except SetupError as error:
                self._opened[key] = error
        opened = self._opened[key]
        if isinstance(opened, SetupError):
            raise opened
        return opened

    def new_folder(self) -> Path:
        """An empty folder that is deleted with everything that was fetched."""
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _open(self, origin: Origin) -> SourceTree:
        if origin.kind == "git":
            return GitTree(origin.address, origin.ref, self.new_folder())
        source = parse_source(origin.address, Path.cwd())
        if source.is_remote:
            return SourceTree(fetch(source.location, source.sha256), unpacked=True)
        contents = source.open()
        return SourceTree(contents.path, unpacked=contents.unpacked)


@contextmanager
def fetching() -> Iterator[Fetcher]:
    """A `Fetcher` whose files are deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="arcli-") as scratch:
        yield Fetcher(Path(scratch))


def parse_origin(text: str, base: Path, *, ref: str = "", path: str = "") -> Origin:
    """A folder, a zip, a URL or a repository. `ref` and `path` outrank what the text says."""
    origin = _parse(text.strip(), base, has_ref=bool(ref))
    path = (path or origin.path).replace("\\", "/").strip("/").removeprefix("./")
    if ".." in Path(path).parts:
        raise SetupError(f"`{path}` leads out of {origin}.", "Give a folder inside it.")
    if path == ".":
        path = ""
    return replace(origin, ref=ref or origin.ref, path=path)


def same_source(one: Locked, other: Locked, root: Path) -> bool:
    """Whether two entries are the same folder of the same source, at any version."""
    return _identity(one, root) == _identity(other, root)


def _identity(locked: Locked, root: Path) -> str:
    """One spelling for all the ways to reach a skill: by https or SSH, with `.git` or without."""
    address = _located(locked.source, root).partition("#")[0]
    if address.startswith("file://"):
        address = unquote(address.removeprefix("file://"))
    if Path(address).is_absolute():
        address = os.path.realpath(address)
    elif locked.kind == "git":
        address = re.sub(r"^[\w.-]+@([\w.-]+):/?", r"\1/", address)
        address = re.sub(r"^\w+://(?:[^/]*@)?", "", address).lower()
    address = address.rstrip("/").removesuffix(".git").removesuffix("/SKILL.md")
    return posixpath.normpath(f"{address}/{locked.path}/{locked.folder}")


def _located(address: str, root: Path) -> str:
    """Undo `Origin.recorded` for a path."""
    if re.match(r"[\w.+@-]{2,}:", address):
        return address
    return str(absolute(root / address))


def _parse(text: str, base: Path, *, has_ref: bool) -> Origin:
    local = absolute(base / expand_home(text))
    if text and os.path.lexists(local):
        is_bare = (local / "HEAD").is_file() and (local / "objects").is_dir()
        if has_ref or is_bare:
            return Origin("git", str(local))
        return Origin("local", str(local))
    address, _, fragment = text.partition("#")
    path = ""
    ref = fragment
    if "=" in fragment:
        path = fragment.removeprefix("subdirectory=")
        ref = ""
    is_zip = address.lower().endswith(".zip")
    page = _WEB_PAGE.fullmatch(address)
    if page and not is_zip:
        inside = _skill_folder(unquote(page["path"] or ""))
        return Origin("git", page[1], inside or path, page["ref"] or page["at"] or ref)
    short = _SHORTHAND.fullmatch(address)
    # A mistyped path below a real folder must not be looked up on GitHub.
    if short and not is_zip and not os.path.lexists(base / short["owner"]):
        url = f"{GITHUB}/{short['owner']}/{short['repository']}"
        inside = _skill_folder(short["path"] or "")
        return Origin("git", url, inside or path, short["ref"] or ref, short["plugin"] or "")
    parts = _ADDRESS_AND_REF.fullmatch(address.removeprefix("git+"))
    if parts and (has_ref or _GIT_ADDRESS.match(address)):
        return Origin("git", _located(parts["address"], base), path, parts["ref"] or ref)
    source = parse_source(text, base)
    if source.is_remote:
        return Origin("url", text)
    if source.kind == "package":
        return Origin("local", str(source))
    remedy = "Give a folder, a zip, a URL, a repository, OWNER/REPO or PLUGIN@OWNER/REPO."
    if short and not is_zip:
        remedy = f"For the repository, write {GITHUB}/{short['owner']}/{short['repository']}"
    raise SetupError(f"The skill source {text} does not exist.", remedy)


def _skill_folder(path: str) -> str:
    return re.sub(r"/?SKILL\.md$", "", path)
