"""Skill documents, zips and a file server for tests of skills."""

import io
import json
import stat
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from arcli.lint.fix import FixRules, plan_fix
from arcli.lint.rules import RULES
from arcli.lint.skills import Target, lint_skills
from arcli.skills.sources import SkillSource
from tests.support.workspace import REPOSITORY

CASES = json.loads((REPOSITORY / "tests/cases/skill-documents.json").read_text())
DESCRIPTION = "Formats reports. Use when asked for one."
# Put together here, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def document(*lines, name="report", body="Do the work."):
    """A SKILL.md with these frontmatter lines, and a name and description unless they give one."""
    given = "\n".join(lines).lower()
    defaults = {"name": f"name: {name}", "descr": f"description: {DESCRIPTION}"}
    header = [line for start, line in defaults.items() if f"\n{start}" not in f"\n{given}"]
    return "\n".join(["---", *header, *lines, "---", "", body, ""]).encode()


def lint(path, **options):
    return lint_skills([Target.of(SkillSource.from_local_dir(path))], **options)


def codes(path, **options):
    return [found.code for found in lint(path, **options).diagnostics]


def fix(path, rules=RULES):
    for file in lint(path, rules=rules).fixable_files:
        plan_fix(file, FixRules(rules)).apply()


def zipped(files, *, executable=(), links=()):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            kind = stat.S_IFLNK if name in links else stat.S_IFREG
            entry.external_attr = (kind | (0o755 if name in executable else 0o644)) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@contextmanager
def serving(files):
    """Serves a dictionary of paths on loopback. The server's `asked` lists the requests."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            content = files.get(self.path.partition("?")[0])
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
