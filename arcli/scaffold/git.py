"""Reading one commit of a git repository, without a checkout, so that nothing in it runs.

The commit arrives as a partial clone: the names of its files first, and their contents on request.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from arcli.core.errors import SetupError
from arcli.core.secrets import child_environment, redact

TIMEOUT = 300
# What the user's own credential helpers, agents and proxies read.
_AUTHENTICATION = re.compile(
    r"SSH_AUTH_SOCK|GIT_CONFIG_(?:KEY|VALUE)_\d+|GIT_SSL_KEY|(?:GH|GITHUB|GITLAB)_TOKEN|(?i:\w+_proxy)"
)
# Set when arcli runs inside a git hook, where they would point git at the user's repository.
_REPOSITORY_VARIABLES = re.compile(r"GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|\w*OBJECT_\w+)")
_REMOTE = "arcli-source"
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
_NO_CONTENTS = "--filter=blob:none"
_EVERY_REF = ("+HEAD:refs/default", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
# A repository on this machine serves partial clones only when it is told to.
_LOCAL_UPLOAD_PACK = (
    "git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack"
)


class GitFile(NamedTuple):
    """A file of a commit. `blob` is the id of its contents."""

    blob: str
    is_link: bool
    is_executable: bool


class GitRepository:
    """A temporary bare repository in `folder`, holding `url` at a branch, tag or commit."""

    def __init__(self, url: str, ref: str, folder: Path) -> None:
        if not shutil.which("git"):
            message = "Installing from a repository needs git."
            raise SetupError(message, "Install git, or use a zip.")
        if url.startswith("-") or not re.fullmatch(r"(?:\w[\w./@+-]*)?", ref):
            message = f"`{ref}` of {public_url(url)} is not a repository's branch, tag or commit."
            raise SetupError(message, "Check the address and --ref.")
        self.url = url
        self._folder = folder
        self._settings = {
            "core.hooksPath": os.devnull,
            "maintenance.auto": "false",
            # Or git would claim to have the commit, and the server would leave out its files.
            "fetch.negotiationAlgorithm": "noop",
            f"remote.{_REMOTE}.url": url,
        }
        self._git("init", "--bare", "--template=")
        # `--get-url` applies the user's `insteadOf` rules, and contacts nobody.
        if self._git("ls-remote", "--get-url", _REMOTE).startswith(("file://", "/")):
            self._settings[f"remote.{_REMOTE}.uploadpack"] = _LOCAL_UPLOAD_PACK
        self.commit = self._fetch_commit(ref, _NO_CONTENTS)
        self._sizes = self._read_sizes()

    def files(self) -> dict[str, GitFile]:
        """Every file of the commit, by its path. Submodules are left out."""
        files = {}
        for line in self._git("ls-tree", "-r", "-z", self.commit).split("\0")[:-1]:
            details, _, path = line.partition("\t")
            mode, kind, blob = details.split()
            if kind == "blob":
                files[path] = GitFile(blob, mode == "120000", mode == "100755")
        return files

    def download(self, blobs: Collection[str]) -> None:
        """Fetch the contents that are not here yet, in one request."""
        missing = set(blobs) - self._sizes.keys()
        if not missing:
            return
        try:
            arguments = ("--no-write-fetch-head", _NO_CONTENTS, "--stdin", _REMOTE)
            self._git(*_FETCH, *arguments, lines=missing)
        except SetupError:
            # An old git or server cannot fetch single files, so take the whole commit.
            self._start_over()
            self._fetch_commit(self.commit)
        self._sizes = self._read_sizes()
        if missing - self._sizes.keys():
            raise self._failure("the server did not send every file")

    def size(self, blob: str) -> int:
        """The size in bytes of contents that were downloaded."""
        return self._sizes[blob]

    def read(self, blobs: Collection[str]) -> Iterator[bytes]:
        """Contents that were downloaded, in the order given."""
        with tempfile.TemporaryFile() as output:
            self._git("cat-file", "--batch", lines=blobs, output=output)
            output.seek(0)
            for blob in blobs:
                output.readline()  # The id, type and size.
                yield output.read(self._sizes[blob])
                output.readline()

    def _fetch_commit(self, ref: str, *options: str) -> str:
        try:
            self._git(*_FETCH, *options, "--depth=1", "--", _REMOTE, ref or "HEAD")
            revision = "FETCH_HEAD"
        except SetupError as error:
            # A short hash cannot be asked for, and some servers give out only the tips of branches.
            if "dumb http" in error.message:
                self._start_over()
                options = ()
            elif not re.fullmatch(r"[0-9a-fA-F]{4,64}", ref):
                raise
            self._git(*_FETCH, *options, "--", _REMOTE, *_EVERY_REF)
            revision = ref or "refs/default"
        try:
            return self._git("rev-parse", "--verify", f"{revision}^{{commit}}")
        except SetupError:
            message = f"{public_url(self.url)} has no commit {ref}."
            raise SetupError(message, "Check the hash.") from None

    def _start_over(self) -> None:
        """Make a new repository: even a filtered fetch that fails leaves a partial clone."""
        shutil.rmtree(self._folder)
        self._git("init", "--bare", "--template=")

    def _read_sizes(self) -> dict[str, int]:
        """The objects that are here. Asking about one that is not would fetch it."""
        columns = "--batch-check=%(objectname) %(objectsize)"
        rows = map(str.split, self._git("cat-file", "--batch-all-objects", columns).splitlines())
        return {name: int(size) for name, size in rows}

    def _git(
        self, *arguments: str, lines: Collection[str] = (), output: IO[bytes] | None = None
    ) -> str:
        """Run git with `lines` as its input. Returns what it prints, unless `output` takes that."""
        command = ["git", f"--git-dir={self._folder}"]
        for key, value in self._settings.items():
            command += ["-c", f"{key}={value}"]
        try:
            done = subprocess.run(
                [*command, *arguments],
                env=_environment(),
                input="".join(f"{line}\n" for line in lines).encode(),
                stdout=output or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=TIMEOUT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise self._failure(f"git did not finish in {TIMEOUT} seconds") from None
        if done.returncode != 0:
            raise self._failure(_cause(done.stderr.decode(errors="replace")))
        return os.fsdecode(done.stdout or b"").strip()

    def _failure(self, cause: str) -> SetupError:
        return SetupError(
            redact(f"Cannot fetch {public_url(self.url)}: {cause.rstrip('.')}."),
            "Check the address, the branch or tag, and that `git clone` works for it.",
        )


def public_url(url: str) -> str:
    """An address without its login and query that still works: `git@` and a `#` part are kept."""
    return re.sub(r"(?<=://)[^/]*@|\?[^#]*", "", url)


def _environment() -> dict[str, str]:
    passed = filter(_AUTHENTICATION.fullmatch, os.environ)
    environment = {
        name: value
        for name, value in child_environment(passed).items()
        if not _REPOSITORY_VARIABLES.fullmatch(name)
    }
    environment["GIT_ALLOW_PROTOCOL"] = "file:git:http:https:ssh"
    # Or git would fetch a missing object by itself, one request at a time.
    environment["GIT_NO_LAZY_FETCH"] = "1"
    if not os.isatty(0):
        environment["GIT_TERMINAL_PROMPT"] = "0"
    return environment


def _cause(stderr: str) -> str:
    """The first line of git's complaint that is more than a warning."""
    for line in stderr.strip().splitlines():
        if not line.lower().startswith("warning:"):
            return public_url(line.removeprefix("fatal: "))
    return "git failed"
