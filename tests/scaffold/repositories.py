"""Git repositories for tests, and a git server on loopback that stands in for GitHub."""

import os
import shutil
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

from tests.support.workspace import Workspace

# With these, the same files always give the same commit.
_AUTHORSHIP = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "Test"), ("EMAIL", "t@example.com"), ("DATE", "1700000000 +0000"))
}


class Repository(Workspace):
    def __init__(self, path):
        super().__init__(path)
        path.mkdir(parents=True)
        self.git("init", "-qb", "main")

    def git(self, *arguments, stdin=None):
        command = ["git", "-C", self.path, *arguments]
        environment = os.environ | _AUTHORSHIP
        return subprocess.check_output(command, text=True, env=environment, input=stdin).strip()

    def link(self, name, target):
        (self / name).parent.mkdir(parents=True, exist_ok=True)
        (self / name).symlink_to(target)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "-qm", "Change")
        return self.git("rev-parse", "HEAD")


class GitServer(socketserver.ThreadingTCPServer):
    """Runs the real `git daemon` for each connection. `sent` counts the bytes of its answers."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.folder = folder
        self.sent = 0
        self.connections = 0

    def repository(self, name):
        repository = Repository(self.folder / name)
        repository.git("config", "uploadpack.allowFilter", "true")
        return repository


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        command = ["git", "daemon", "--inetd", "--export-all", f"--base-path={self.server.folder}"]
        with subprocess.Popen(command, stdin=self.request, stdout=subprocess.PIPE) as daemon:
            while chunk := daemon.stdout.read1():
                self.server.sent += len(chunk)
                self.request.sendall(chunk)
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)


@contextmanager
def mapped_github(folder, home):
    """While this is open, git reaches https://github.com/OWNER/REPO in `folder`."""
    if not shutil.which("git"):
        pytest.skip("needs git")
    with GitServer(folder) as server:
        address = f"git://127.0.0.1:{server.server_address[1]}/"
        rules = "insteadOf = https://github.com/\ninsteadOf = git@github.com:\n"
        (home / ".gitconfig").write_text(f'[url "{address}"]\n{rules}')
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
