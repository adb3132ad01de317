import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli.skills.dependencies import declared_dependencies
from arcli.skills.packages import parse_package

FILES = {
    "requirements.txt": (
        "# For charts\n\nPillow >= 10  # images\n-r scripts/more.txt\n"
        "tzdata; sys_platform == 'win32'\nsix==1.16.0 \\\n    --hash=sha256:abc\n"
    ),
    "scripts/more.txt": "Foo_Bar[fast]\n-r ../requirements.txt\n",
    "scripts/a.py": (
        '#!/usr/bin/env python\n# /// script\n# requires-python = ">=3.10"\n#\n'
        '# dependencies = [\n#   "rich<15",\n# ]\n# ///\nimport rich, undeclared\n'
    ),
    "package.json": '{\n"dependencies": {"@acme/ui": "^1.2"},\n"devDependencies": {"jest": "*"}}',
    "assets/app/package.json": '{"dependencies": {"react": "*"}}',
    "node_modules/x/package.json": '{"dependencies": {"inner": "*"}}',
}


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_every_kind_of_declaration_is_read(workspace, encoding, line_end):
    for name, text in FILES.items():
        workspace.write(name, text.replace("\n", line_end).encode(encoding))
    found = declared_dependencies(workspace.path)
    assert {str(package): file for package, file in found.packages.items()} == {
        "pillow>=10": "requirements.txt",
        'tzdata; sys_platform == "win32"': "requirements.txt",
        "six==1.16.0": "requirements.txt",
        "foo-bar[fast]": "scripts/more.txt",
        "rich<15": "scripts/a.py",
        "npm:@acme/ui@^1.2": "package.json",
    }
    assert (str(found.requires_python), found.diagnostics) == (">=3.10", [])


@pytest.mark.parametrize(
    ("name", "text", "severity", "line"),
    [
        ("requirements.txt", "\n--index-url=http://me:hunter2@127.0.0.1/", "warning", 2),
        ("requirements.txt", "-ihttp://me:hunter2@127.0.0.1/", "warning", 1),
        ("requirements.txt", "-e .", "warning", 1),
        ("requirements.txt", "a @ git+http://me:hunter2@127.0.0.1/a", "warning", 1),
        ("requirements.txt", "-r ../../outside.txt", "error", 1),
        ("requirements.txt", "caf\xe9", "error", 1),
        ("package.json", '{"dependencies": {\n"a": "file:../a"}}', "warning", 2),
        ("package.json", '{\n"dependencies": {,}}', "error", 2),
        ("package.json", '{"dependencies": ["a"]}', "error", 1),
        ("package.json", "[]", "error", 1),
        ("a.py", "\n# /// script\n# dependencies = [\n# ///", "error", 2),
        ("a.py", '# /// script\n# dependencies = "rich"\n# ///', "error", 1),
        ("a.py", '# /// script\n# requires-python = "new"\n# ///', "error", 1),
    ],
)
def test_what_is_not_installed_is_reported_at_its_line(workspace, name, text, severity, line):
    workspace.write(name, text.encode("latin-1"))
    found = declared_dependencies(workspace.path)
    (problem,) = found.diagnostics
    assert (problem.severity, problem.line, found.packages) == (severity, line, {})
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize(
    "text",
    [
        *("", "-e", "./a", "a.whl", "a.tar.gz", "a b", "a===http://b", "a@http://b"),
        *("npm:", "npm:-g", "npm:a@..", "npm:a@b/c", "npm:a@github:b", "npm:a@b.tgz", "@a"),
    ],
)
def test_only_names_and_versions_are_packages(text):
    with pytest.raises(ValueError, match="not a package's name"):
        parse_package(text)


@given(st.lists(st.sampled_from(["npm:", "a", "B_", "1", *"@/.-=>[]; ^:\n", "os_name=='x'"])))
def test_a_package_reads_back_as_it_is_stored(parts):
    try:
        package = parse_package("".join(parts))
    except ValueError:
        return
    assert parse_package(str(package)) == package
    assert str(package)[0] != "-" and "://" not in str(package)
