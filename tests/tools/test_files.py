import os
import re
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.core.errors import InvalidArguments, Refused, ToolError
from arcli.core.folders import config_folder
from arcli.core.questions import Decision
from arcli.tools import file_diff, file_reading
from arcli.tools import files as file_tools
from tests.support.tool_bench import ToolBench


class Files(ToolBench):
    def __call__(self, name, /, **arguments):
        return self.call(file_tools.FILE_TOOLS[name], **arguments).text


@pytest.fixture
def files(workspace):
    return Files(workspace.path)


EVERY_TOOL = {
    "read_file": {},
    "list_files": {},
    "search_files": {"pattern": "."},
    "write_file": {"content": "new"},
    "edit_file": {"old_text": "far", "new_text": "new"},
}
SAVED_AS = [
    ("utf-8", "", "\n"),
    ("utf-8", "\ufeff", "\r\n"),
    ("utf-8", "", "\r"),
    ("utf-16-le", "\ufeff", "\r\n"),
    ("utf-16-be", "\ufeff", "\n"),
    ("utf-16-le", "", "\n"),
    ("cp1252", "", "\r\n"),
]


@pytest.mark.parametrize("tool", EVERY_TOOL)
@pytest.mark.parametrize("path", ["../far.txt", "{outside}", "link.txt", "up/far.txt", "~/x"])
def test_nothing_outside_the_working_folder_is_reached(files, workspace, tmp_path, tool, path):
    outside = tmp_path / "far.txt"
    outside.write_text("far")
    (workspace / "link.txt").symlink_to(outside)
    (workspace / "up").symlink_to(tmp_path)
    with pytest.raises(Refused, match="outside the working folder"):
        files(tool, path=path.format(outside=outside), **EVERY_TOOL[tool])
    assert not files.asked


@pytest.mark.parametrize(("encoding", "mark", "end"), SAVED_AS)
def test_a_file_reads_the_same_and_stays_as_it_was_saved(files, workspace, encoding, mark, end):
    def saved(text):
        return (mark + text.replace("\n", end)).encode(encoding)

    path = workspace.write("a.txt", saved("one\ncafé\nthree\n"))
    path.chmod(0o751)
    text, _, note = files("read_file", path="a.txt").partition("\n[The file is ")
    assert text == "one\ncafé\nthree\n"
    assert ("read as" in note) == (encoding != "utf-8")
    assert files("search_files", pattern="^café$").startswith("a.txt:2: café")
    files("edit_file", path="a.txt", old_text="one\ncafé", new_text="thé\n\\1")
    assert path.read_bytes() == saved("thé\n\\1\nthree\n")
    files("write_file", path="a.txt", content="all\nnew\n")
    assert path.read_bytes() == saved("all\nnew\n")
    assert path.stat().st_mode & 0o777 == 0o751


@given(st.text("ab\n", min_size=1, max_size=60))
def test_following_the_pages_gives_the_whole_file(files, workspace, monkeypatch, text):
    monkeypatch.setattr(file_reading, "PAGE_CHARACTERS", 7)
    monkeypatch.setattr(file_reading, "PAGE_LINES", 3)
    workspace.write("a.txt", text.encode())
    read, place = "", {}
    while True:
        page, _, footer = files("read_file", path="a.txt", **place).partition("[")
        read += page.removesuffix("\n") if "goes on" in footer else page
        if not (place := {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", footer)}):
            break
    assert read == text


def test_a_range_of_lines(files, workspace):
    workspace.write("a.txt", "1\n2\n3\n4\n")
    page = files("read_file", path="a.txt", offset=2, limit=2)
    assert page == "2\n3\n[Lines 2-3. For more, use offset=4.]"
    assert files("read_file", path="a.txt", offset=9) == "The file ends before that place."


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("font.ttf", "a binary file of 12 bytes"),
        ("sub", "a folder"),
        ("pipe", "a pipe"),
        ("sub/note.txt", "Did you mean sub/notes.txt"),
        ("loop", "does not exist"),
        ("x" * 300, "too long|does not exist"),  # Newer Pythons give the second.
        ("a\0b", "NUL"),
    ],
)
def test_what_cannot_be_read_is_explained(files, workspace, path, reason):
    workspace.write("font.ttf", b"\0\1\0\0\0\n\0\x80\0\0\0\r")
    workspace.write("sub/notes.txt")
    os.mkfifo(workspace / "pipe")
    (workspace / "loop").symlink_to("loop")
    with pytest.raises(ToolError, match=reason):
        files("read_file", path=path)


def test_listing_and_finding(files, workspace, monkeypatch):
    for name in ("a.py", "b.txt", "src/c.py", "src/d/e.py", "node_modules/f.py", "env/g.py"):
        workspace.write(name)
    workspace.write("env/pyvenv.cfg")
    assert files("list_files").split() == ["a.py", "b.txt", "env/", "node_modules/", "src/"]
    with pytest.raises(InvalidArguments, match="over 100 alternatives"):
        files("list_files", glob="{a,b}" * 50)
    for glob in ("*.py", "**/*.py", "**/*.{py,rs}", "./{a,src/*}.py"):
        assert files("list_files", glob=glob).split() == ["a.py", "src/c.py", "src/d/e.py"]
    assert files("list_files", glob="src/**/*.py").split() == ["src/c.py", "src/d/e.py"]
    assert files("list_files", path="node_modules", glob="f.py") == "node_modules/f.py"
    monkeypatch.setattr(file_tools, "PAGE_ENTRIES", 2)
    assert files("list_files", offset=3) == "env/\nnode_modules/\n[For more, use offset=5.]"


def test_search_skips_secrets_binaries_and_links_that_leave(files, workspace, tmp_path):
    for name in (".env", "sub/.env.local", "prod.env", ".env.example", "sub/a.txt", "../far.txt"):
        workspace.write(name, "Needle")
    workspace.write("data.bin", b"Needle\0")
    (workspace / "alias.txt").symlink_to(".env")
    (workspace / "far.txt").symlink_to(tmp_path / "far.txt")
    os.mkfifo(workspace / "pipe")
    found = files("search_files", pattern="needle", ignore_case=True)
    assert found == ".env.example:1: Needle\nsub/a.txt:1: Needle"
    assert not files.asked


def test_search_output_is_bounded(files, workspace):
    workspace.write("a.txt", ("x" * 5000 + "needle" + "y" * 5000 + "\n") * 150)
    *matches, footer = files("search_files", pattern="needle").split("\n")
    assert len(matches) == 100 and "first 100 matches" in footer
    assert all("needle" in line and len(line) < 250 for line in matches)


def test_a_bad_pattern_cannot_hang_or_crash_the_search(files, workspace):
    workspace.write("a.txt", "a" * 60 + "!")
    with pytest.raises(InvalidArguments, match="not valid"):
        files("search_files", pattern="f(")
    files.timeout = 0.5
    with pytest.raises(ToolError, match=r"stopped after 0\.5 s"):
        files("search_files", pattern="(a+)+$")


def test_the_search_imports_nothing_from_the_working_folder(files, workspace):
    workspace.write("json.py", "raise SystemExit('planted')")
    assert files("search_files", pattern="planted").startswith("json.py:1:")


@pytest.mark.parametrize("tool", ["read_file", "search_files", "write_file", "edit_file"])
@pytest.mark.parametrize("path", [".env", "alias.txt"])
def test_only_a_person_can_open_a_secrets_file(files, workspace, tool, path):
    workspace.write(".env", "KEY=secret")
    (workspace / "alias.txt").symlink_to(".env")
    files.decision = Decision(False)
    with pytest.raises(Refused):
        files(tool, path=path, **EVERY_TOOL[tool])
    assert files.asked[0].in_person


def test_a_write_shows_its_diff_and_waits_for_the_answer(files, workspace):
    files.decision = Decision(False, "use another name")
    with pytest.raises(Refused, match="use another name"):
        files("write_file", path="new/a.txt", content="one\n")
    assert not (workspace / "new").exists()
    files.decision = Decision(True, in_person=True)
    assert files("write_file", path="new/a.txt", content="one\n") == "Created new/a.txt."
    assert (workspace / "new/a.txt").read_text() == "one\n"
    assert files.asked[1].detail == "--- /dev/null\n+++ b/new/a.txt\n@@ -0,0 +1 @@\n+one\n"
    assert not files.asked[1].in_person


@pytest.mark.parametrize(
    "path",
    ["agents/new.yaml", "Agents/a", "tools.py", "link/a", "sub/arcli.yaml", ".git/config", ".env"],
)
def test_only_a_person_can_grant_a_write_that_widens_rights(files, workspace, path):
    workspace.write("agents/a.yaml")
    (workspace / "link").symlink_to("agents")
    files.protect(workspace / "agents", workspace / "tools.py")
    files("write_file", path=path, content="x")
    assert [request.in_person for request in files.asked] == [True]


def test_the_users_own_config_is_protected_when_working_in_the_home_folder(home):
    files = Files(home.resolve())
    files("write_file", path=str(config_folder() / "anything.yaml"), content="x")
    assert files.asked[0].in_person


def test_a_change_made_while_the_user_decides_is_not_lost(files, workspace):
    path = workspace.write("a.txt", "one")
    files.decision = lambda request: Decision(bool(path.write_text("the user's")))
    with pytest.raises(ToolError, match="changed in the meantime"):
        files("edit_file", path="a.txt", old_text="one", new_text="two")
    assert path.read_text() == "the user's"


def test_an_edit_must_be_unambiguous_and_touches_nothing_else(files, workspace):
    path = workspace.write("a.txt", b"a\r\nb\na\r\n")
    with pytest.raises(ToolError, match="2 times"):
        files("edit_file", path="a.txt", old_text="a", new_text="c")
    with pytest.raises(ToolError, match="is not in"):
        files("edit_file", path="a.txt", old_text="z", new_text="c")
    files("edit_file", path="a.txt", old_text="a", new_text="c", replace_all=True)
    assert path.read_bytes() == b"c\r\nb\nc\r\n"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@given(st.sampled_from([0, 1000]), st.lists(st.text("ab\n\n", max_size=20), min_size=4, max_size=4))
def test_the_diff_is_exactly_the_change(workspace, monkeypatch, short, texts):
    monkeypatch.setattr(file_diff, "MOST_LINES_FOR_DIFFLIB", short)
    start, old, new, end = texts
    if old != new:
        path = workspace.write("a.txt", (start + old + end).encode())
        diff = file_diff.unified_diff(start + old + end, start + new + end, "a.txt")
        subprocess.run(
            ["git", "apply", "--unidiff-zero"], input=diff.encode(), check=True, capture_output=True
        )
        assert path.read_text() == start + new + end
