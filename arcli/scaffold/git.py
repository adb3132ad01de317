"""Copying one commit of a git repository, without a checkout, so that nothing in it runs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from arcli.core.errors import SetupError
from arcli.core.secrets import child_environment, redact
from arcli.skills.archive import unpack

TIMEOUT = 300
# What the user's own credential helpers, agents and proxies read.
_AUTHENTICATION = re.compile(
    r"SSH_AUTH_SOCK|GIT_CONFIG_(?:KEY|VALUE)_\d+|GIT_SSL_KEY|(?:GH|GITHUB|GITLAB)_TOKEN|(?i:\w+_proxy)"
)
# Set when arcli runs inside a git hook, where they would point git at the user's repository.
_REPOSITORY_VARIABLES = re.compile(r"GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|\w*OBJECT_\w+)")
_TAGS = "+refs/tags/*:refs/tags/*"
# Every machine must get the same bytes, and no filter may run.
_ATTRIBUTES = "* -export-ignore -export-subst -text -eol -filter -ident -working-tree-encoding\n"


def export(url: str, ref: str, subfolder: str, scratch: Path) -> tuple[Path, str]:
    """Unpack `subfolder` as it is at a branch, tag or commit. Returns the folder and the commit."""
    if not shutil.which("git"):
        raise SetupError("Installing from a repository needs git.", "Install git, or use a zip.")
    if url.startswith("-") or not re.fullmatch(r"(?:\w[\w./@+-]*)?", ref):
        message = f"`{ref}` of {public_url(url)} is not a repository's branch, tag or commit."
        raise SetupError(message, "Check the address and --ref.")
    repository = scratch / "repository.git"
    (repository / "info").mkdir(parents=True)
    (repository / "info" / "attributes").write_text(_ATTRIBUTES)

    def git(*arguments: str) -> str:
        return _run(repository, url, arguments)

    git("init", "--bare", "--template=")
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules")
    try:
        git(*fetch, "--depth=1", "--", url, ref or "HEAD")
        revision = "FETCH_HEAD"
    except SetupError as error:
        # A short hash cannot be asked for, and some servers give out only the tips of branches.
        if not re.fullmatch(r"[0-9a-fA-F]{4,64}", ref) and "dumb http" not in error.message:
            raise
        git(*fetch, "--", url, "+HEAD:refs/default", "+refs/heads/*:refs/heads/*", _TAGS)
        revision = ref or "refs/default"
    try:
        commit = git("rev-parse", "--verify", f"{revision}^{{commit}}")
    except SetupError:
        raise SetupError(f"{public_url(url)} has no commit {ref}.", "Check the hash.") from None
    try:
        git(
            "archive", "--format=zip", "-0", f"--output={scratch}/tree.zip", f"{commit}:{subfolder}"
        )
    except SetupError:
        message = f"{public_url(url)} has no folder `{subfolder}` at {commit[:12]}."
        raise SetupError(message, "Check the path. Submodules are not fetched.") from None
    unpack(scratch / "tree.zip", scratch / "tree", public_url(url))
    return scratch / "tree", commit


def public_url(url: str) -> str:
    """An address without its login and query that still works: `git@` and a `#` part are kept."""
    return re.sub(r"(?<=://)[^/]*@|\?[^#]*", "", url)


def _run(repository: Path, url: str, arguments: tuple[str, ...]) -> str:
    passed = filter(_AUTHENTICATION.fullmatch, os.environ)
    environment = {
        name: value
        for name, value in child_environment(passed).items()
        if not _REPOSITORY_VARIABLES.fullmatch(name)
    }
    environment["GIT_ALLOW_PROTOCOL"] = "file:git:http:https:ssh"
    if not os.isatty(0):
        environment["GIT_TERMINAL_PROMPT"] = "0"
    settings = ("-c", f"core.hooksPath={os.devnull}", "-c", "maintenance.auto=false")
    try:
        done = subprocess.run(
            ["git", f"--git-dir={repository}", *settings, *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired:
        cause = f"git did not finish in {TIMEOUT} seconds"
    else:
        if done.returncode == 0:
            return done.stdout.strip()
        cause = public_url(done.stderr.strip().partition("\n")[0].removeprefix("fatal: "))
    raise SetupError(
        redact(f"Cannot fetch {public_url(url)}: {cause.rstrip('.')}."),
        "Check the address, the branch or tag, and that `git clone` works for it.",
    )
