from tests.support.model_server import call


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
