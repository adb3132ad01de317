import pytest


@pytest.mark.parametrize(
    ("server", "remedy"),
    [
        ("{command: python, args: [sever.py]}", "Did you mean `server.py`?"),
        ("{command: ./start.sh}", "A relative path starts at agents"),
        ("{command: python, args: [server.py], cwd: nowhere}", "Correct `cwd`"),
        ("{command: python, args: [-u, server.py, --out, made.py]}", None),
        ("{command: python, args: [-m, pkg.js]}", None),
        ("{command: python, args: ['${SERVER}.py']}", None),
    ],
)
def test_agents_check_names_a_servers_missing_file(workspace, server, remedy):
    workspace.write("agents/server.py")
    workspace.write("agents/a.yaml", f"prompt: p\ntools:\n  - mcp: {server}")
    done = workspace.run("agents", "check", "a")
    shown = done.stdout + done.stderr
    assert ("file-not-found" in shown) == bool(remedy)
    assert (remedy or "") in shown
