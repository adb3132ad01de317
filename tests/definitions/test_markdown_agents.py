import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arcli import Agent, load_agent
from arcli.core.errors import DefinitionError, SetupError
from arcli.definitions.discovery import agents_in, list_agents, locate
from arcli.definitions.existing_setup import existing_setup
from arcli.definitions.loading import Loader
from arcli.definitions.project import open_project
from arcli.definitions.project_code import project_files
from tests.support.model_server import call, calls

REVIEWER = "---\nname: reviewer\ndescription: Reviews.\n---\n\nYou review.\nClosely.\n"
READING = ["read_file", "list_files", "search_files"]


def load(name):
    return Loader(open_project(), Agent).load(name)


@pytest.fixture
def claude(workspace):
    def write_and_load(keys, body="Work."):
        workspace.write(".claude/agents/a.md", f"---\nname: a\ndescription: d\n{keys}\n---\n{body}")
        return load("a")

    return write_and_load


def warnings(definition):
    return [(each.code, each.line) for each in definition.warnings]


@pytest.mark.parametrize(
    "saved",
    [
        REVIEWER.encode(),
        REVIEWER.encode("utf-8-sig"),
        REVIEWER.encode("utf-16"),
        REVIEWER.replace("\n", "\r\n").encode(),
        f"\n\n{REVIEWER}".encode(),
        REVIEWER.replace("name:", "Name:").replace("---\n", "---  \n").encode(),
    ],
)
def test_the_body_is_the_prompt_however_the_file_was_saved(workspace, server, saved):
    workspace.write("agents/team/review.md", saved)
    (found,) = list_agents(workspace.path)
    assert (found.name, found.kind, found.description) == ("reviewer", "markdown", "Reviews.")
    server.script("Fine.")
    assert load_agent("reviewer").ask("go") == "Fine."
    assert server.requests[0]["messages"][0]["content"] == "You review.\nClosely."
    assert "tools" not in server.requests[0]


def test_our_own_keys_work(workspace, server):
    workspace.write("code.py", 'def add(a: int) -> int:\n    """Add."""\n    return a + 1\n')
    keys = "inputs: {town: string}\ntools: [../code.py:add, Read, {agent: b}]\nmax_rounds: 4"
    workspace.write("agents/a.md", f"---\n{keys}\n---\nIn {{{{town}}}}.")
    workspace.write("agents/b.md", "---\ndescription: Helps.\n---\nHelp.")
    server.script("Fine.")
    workspace.run("run", "agents/a.md", "go", "-i", "town=Oslo")
    request = server.requests[0]
    assert request["messages"][0]["content"] == "In Oslo."
    assert [tool["function"]["name"] for tool in request["tools"]] == ["add", "b", "read_file"]
    assert workspace / "code.py" in project_files(workspace.path)


def test_mistakes_are_reported_at_their_lines(workspace):
    text = "---\nmax_rounds: many\ninputs: {town: string}\ntools: [read_fiel]\n---\n\n{{twon}}"
    workspace.write("agents/a.md", text)
    with pytest.raises(DefinitionError) as error:
        load("a")
    found = sorted((each.line, each.code) for each in error.value.diagnostics)
    assert found == [(2, "wrong-type"), (4, "unknown-tool"), (7, "undeclared-input")]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Just text.", "does not start with frontmatter"),
        ("---\nname: a\ndescription: d\nWork.", "never closed"),
        ("---\nname: a\ndescription: d\n---\n", "There is no prompt"),
        ("---\nprompt: One.\n---\nTwo.", "is the prompt already"),
    ],
)
def test_a_file_that_cannot_be_an_agent_says_why(workspace, text, reason):
    workspace.write("a.md", text)
    with pytest.raises(DefinitionError, match=reason):
        load("a.md")


def test_other_markdown_is_no_agent(workspace):
    workspace.write("agents/a.yaml", "prompt: p")
    workspace.write("agents/README.md", REVIEWER)
    workspace.write("agents/notes.md", "# Notes\n\n---\nname: x\ndescription: y\n---\n")
    workspace.write("agents/rule.md", "---\n\nA page that starts with a rule.")
    workspace.write("agents/page.md", "---\ntitle: [Guide\ndescription: How.\nmodel: T\n---\n")
    workspace.write("agents/latin.md", "Café".encode("latin-1"))
    workspace.skill("tone", under="agents")
    workspace.write("agents/tone/agents/grader.md", REVIEWER)
    workspace.write("agents/skills/helper.md", REVIEWER)
    assert [agent.name for agent in list_agents(workspace.path)] == ["a"]
    assert "Checked 1 agent: no problems" in workspace.run("agents", "check").stdout
    assert existing_setup(workspace.path) == []
    with pytest.raises(SetupError, match="no agent named `notes`"):
        load("notes")
    with pytest.raises(SetupError, match="is a skill"):
        load("agents/tone/SKILL.md")


def test_the_other_formats_win_a_name_and_then_agents_does(workspace):
    paths = ["agents/reviewer.yaml", "agents/r.md", ".claude/agents/reviewer.md"]
    files = [workspace.write(p, "prompt: p" if "yaml" in p else REVIEWER) for p in paths]
    assert [line.status for line in existing_setup(workspace.path)] == ["warning"] * 2
    for file in files:
        assert [agent.path for agent in list_agents(workspace.path)] == [file]
        assert locate("reviewer", workspace.path) == (file, "")
        file.unlink()


def test_a_description_that_is_not_valid_yaml_loads(workspace):
    about = "Use this agent when: stuck. Examples: <example>user: 'Hi'</example>"
    workspace.write(
        ".claude/agents/a.md", f"---\nname: a\ndescription: {about}\ntools: Read\n---\nGo"
    )
    agent = load("a").agent
    assert (agent.description, list(agent.tools)) == (about, ["read_file"])


@pytest.mark.parametrize(
    ("keys", "tools", "asked", "warned"),
    [
        ("tools: Read, Glob, Grep, LS", READING, [], 0),
        ("tools: [Edit, MultiEdit, WebFetch, Bash]", ["edit_file", "fetch_url"], ["*"], 0),
        ("tools: Bash(git diff:*), Bash(npm test)", [], ["git diff", "npm test"], 0),
        ("tools: []", [], [], 0),
        ("tools: Read, TodoWrite, Task(a, b)", ["read_file"], [], 1),
        ("tools: Edit(docs/**), Bash(git * main)", [], [], 2),
        ("disallowedTools: Write, Edit, WebFetch, AskUserQuestion", READING, ["*"], 0),
        ("tools: Read, Bash\ndisallowedTools: Bash(rm:*)", ["read_file"], [], 1),
        ("tools: Read, Write, Bash\npermissionMode: plan", ["read_file"], [], 0),
        ("tools: Bash\npermissionMode: bypassPermissions", [], ["*"], 1),
        ("tools: mcp__absent__find\nskills: gone, lost\nhooks: {}\ncolor: red", [], [], 4),
    ],
)
def test_claude_codes_tools(claude, keys, tools, asked, warned):
    definition = claude(keys)
    agent = definition.agent
    assert (list(agent.tools), list(agent.ask_commands)) == (tools, asked)
    assert not agent.allowed_commands and not agent.auto_approve
    assert [each.severity for each in definition.warnings] == ["warning"] * warned


def test_nothing_is_changed_without_approval(claude, workspace, server):
    claude("permissionMode: bypassPermissions")
    write = ("write_file", {"path": "one", "content": "x"})
    server.script(calls(write, ("bash", {"command": "touch two"})), "Denied.")
    denied = json.loads(workspace.run("run", "a", "go", "--json").stdout)["denied"]
    assert [each["tool"] for each in denied] == ["write_file", "bash"]
    assert not (workspace / "one").exists() and not (workspace / "two").exists()
    server.script(call("bash", command="touch two"), "Done.")
    workspace.run("run", "a", "go", "--yes")
    assert (workspace / "two").exists()


def test_servers_tools_ask_first(claude, workspace):
    servers = {name: {"command": name} for name in ("one", "two", "three")}
    workspace.write(".mcp.json", json.dumps({"mcpServers": servers}))
    keys = (
        "tools: mcp__one__a, mcp__one__b, mcp__one__c, mcp__two__*, mcp__three\n"
        "mcpServers: [one, {own: {type: stdio, command: own}}]\n"
        "disallowedTools: mcp__one__c, mcp__three__drop"
    )
    definition = claude(keys)
    found = {
        server.server_name: (
            server.only and [choice.name for choice in server.only],
            server.confirm,
        )
        for server in definition.agent.tools
    }
    assert found == {"one": (["a", "b"], True), "two": (None, True), "own": (None, True)}
    assert warnings(definition) == [("unsupported-tool", 6)]


def test_claude_codes_models_are_aliases_or_the_default(claude, workspace):
    definition = claude("model: sonnet\nmaxTurns: 5")
    assert (definition.agent.model, definition.agent.max_rounds) == (None, 5)
    assert warnings(definition) == [("unknown-model", 4)]
    assert warnings(claude("model: inherit")) == []
    workspace.write("arcli.yaml", "models: {sonnet: openai/big}")
    definition = claude("model: sonnet")
    assert (definition.agent.model.name, warnings(definition)) == ("sonnet", [])


@pytest.mark.parametrize("body", ["Write {{ name }} in Vue.", "Run: deploy $ENVIRONMENT"])
def test_examples_in_a_prompt_stay_as_written(claude, server, body):
    server.script("Fine.")
    claude("", body).agent.ask("go")
    assert server.requests[0]["messages"][0]["content"] == body


KEY = st.sampled_from(
    [
        "name",
        "tools",
        "model",
        "skills",
        "mcpServers",
        "disallowedTools",
        "permissionMode",
        "prompt",
    ]
)
VALUE = st.lists(
    st.sampled_from([*"[]{}(),:*\"' #1", "Read", "Bash", "mcp__", "a", "\n  - ", "file", "null"]),
    max_size=6,
).map("".join)


@given(st.dictionaries(KEY, VALUE, max_size=3))
def test_any_frontmatter_loads_or_is_reported(workspace, keys):
    lines = "".join(f"{key}: {value}\n" for key, value in keys.items())
    path = workspace.write(".claude/agents/a.md", f"---\n{lines}---\nWork.".encode())
    assert len(agents_in(path)) <= 1
    try:
        outcome = load(str(path)).agent.prompt
    except DefinitionError as error:
        outcome = {each.path for each in error.diagnostics}
    assert outcome in ("Work.", {str(path)})
