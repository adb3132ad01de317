"""Where a skill is installed from: reading what the user typed, and fetching it."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from arcli.core.errors import SetupError
from arcli.core.files import absolute, expand_home
from arcli.scaffold.git import export, public_url
from arcli.scaffold.lockfile import Kind
from arcli.skills.download import fetch
from arcli.skills.sources import Contents, parse_source

_GIT_ADDRESS = re.compile(r"git\+|(?:git|ssh|file)://|[\w.-]+@[\w.-]+:|.*\.git/?(?:@[^:]+)?$")
# A repository's page, or that of a folder or a skill file in it.
_WEB_PAGE = re.compile(
    r"(https://(?:[^/@]+@)?(?:github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)/[^/]+/[^/@]+)"
    r"(?:/?|@(?P<at>.+)|(?:/-)?/(?:tree|blob|src/branch|src)/(?P<ref>[^/]+)(?:/(?P<path>.*))?)"
)
# Any other parameter may be a signature or a token.
_HARMLESS_PARAMETERS = ("dl", "download", "format", "path", "raw", "ref", "sha", "v", "version")


@dataclass(frozen=True, slots=True)
class Origin:
    kind: Kind
    address: str
    # The folder within it to look in.
    path: str = ""
    ref: str = ""
    # Set once it has been fetched.
    commit: str = ""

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
        return address + (f"?{kept}" if kept else "") + mark + fragment

    def fetch(self, scratch: Path) -> tuple[Contents, "Origin"]:
        """The files below `path` as they are now, and this origin with its commit."""
        if self.kind == "git":
            folder, commit = export(self.address, self.commit or self.ref, self.path, scratch)
            return Contents(folder, unpacked=True), replace(self, commit=commit)
        source = parse_source(self.address, Path.cwd())
        contents = (
            Contents(fetch(source.location, source.sha256), True)
            if source.is_remote
            else source.open()
        )
        if not (contents.path / self.path).exists():
            raise SetupError(f"{self} has no folder `{self.path}`.", "Check the path.")
        return contents._replace(path=contents.path / self.path), self


def parse_origin(text: str, base: Path, *, ref: str = "", path: str = "") -> Origin:
    """A folder, a zip, a URL or a repository. `ref` and `path` outrank what the text says."""
    origin = _parse(text.strip(), base, bool(ref))
    path = (path or origin.path).replace("\\", "/").strip("/").removeprefix("./")
    if ".." in Path(path).parts:
        raise SetupError(f"`{path}` leads out of {origin}.", "Give a folder inside it.")
    return replace(origin, ref=ref or origin.ref, path="" if path == "." else path)


def located(address: str, root: Path) -> str:
    """Undo `Origin.recorded` for a path."""
    return address if re.match(r"[\w.+@-]{2,}:", address) else str(absolute(root / address))


def _parse(text: str, base: Path, has_ref: bool) -> Origin:
    local = absolute(base / expand_home(text))
    if text and os.path.lexists(local):
        is_bare = (local / "HEAD").is_file() and (local / "objects").is_dir()
        return Origin("git" if has_ref or is_bare else "local", str(local))
    address, _, fragment = text.partition("#")
    path = fragment.removeprefix("subdirectory=") if "=" in fragment else ""
    ref = "" if path else fragment
    if (page := _WEB_PAGE.fullmatch(address)) and not address.endswith(".zip"):
        inside = re.sub(r"/?SKILL\.md$", "", unquote(page["path"] or ""))
        return Origin("git", page[1], inside or path, page["ref"] or page["at"] or ref)
    if has_ref or _GIT_ADDRESS.match(address):
        # An `@` before the path belongs to the user's name.
        parts = re.fullmatch(
            r"((?:\w+://[^/]*|[^/]*:)?[^@]*)(?:@(.+))?", address.removeprefix("git+")
        )
        if parts:
            return Origin("git", located(parts[1], base), path, parts[2] or ref)
    source = parse_source(text, base)
    return Origin("url", text) if source.is_remote else Origin("local", str(source))
