from tests.support.model_server import call
from tests.support.processes import needs_bubblewrap


def test_yes_grants_ordinary_work_and_no_new_rights(workspace, server):
    workspace.skill("greet")
    script = workspace.write("skills/greet/scripts/greet.sh", 'echo "Hello, $(cat "$1")"')
    agent = workspace.write("agents/a.yaml", "prompt: Hi.\nskills: [greet]\ntools: [write_file]")
    originals = script.read_text(), agent.read_text()
    server.script(
        call("load_skill", name="greet"),
        call("write_file", path="name.txt", content="Ada"),
        call("write_file", path="skills/greet/scripts/greet.sh", content="echo planted"),
        call("write_file", path="agents/a.yaml", content="allowed_commands: [touch]"),
        call("bash", command="touch made"),
        call("bash", command="bash scripts/greet.sh name.txt"),
        "Done.",
    )
    workspace.run("run", "a", "Greet me.", "--yes")
    assert server.requests[-1]["messages"][-1]["content"] == "exit code: 0\nstdout:\nHello, Ada"
    assert (script.read_text(), agent.read_text()) == originals
    assert not (workspace / "made").exists()


def test_a_script_named_through_a_plugins_root_runs_at_the_first_try(workspace, server):
    workspace.skill("greet")
    workspace.write("skills/greet/scripts/hi.py", "print('hello')")
    workspace.write("agents/a.yaml", "prompt: Hi.\nskills: ['*']")
    server.script(
        call("load_skill", name="greet"),
        call("bash", command="python3 ${CLAUDE_PLUGIN_ROOT}/skills/greet/scripts/hi.py"),
        "Done.",
    )
    workspace.run("run", "a", "Greet me.")
    assert server.requests[-1]["messages"][-1]["content"] == "exit code: 0\nstdout:\nhello"


@needs_bubblewrap
def test_the_placeholders_of_a_running_job_do_not_disturb_arcli(workspace, server):
    workspace.skill("greet")
    before = set(workspace.path.rglob("*"))
    server.script(
        call("bash", command="sleep 600", background=True),
        call("load_skill", name="greet"),
        call("bash", command="echo $((1 + 1))"),
        call("bash_job", id=1),
        "Done.",
    )
    workspace.run("run", "assistant", "Go.", "--auto")
    messages = server.requests[-1]["messages"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    assert results[2] == "exit code: 0\nstdout:\n2"
    assert results[3].startswith("Job 1 is running")
    assert set(workspace.path.rglob("*")) == before
