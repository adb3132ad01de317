import subprocess
import sys

import pytest

from arcli import DefinitionError, SetupError, load_agent
from arcli.definitions.discovery import list_agents

TWO = """
    import arcli
    from arcli import Agent, Agents, Skill

    open("ran", "w").close()
    first = Agent(name="one", description="The first.", prompt="1")
    second = arcli.Agent(name="two", prompt="2", skills=["tone"])
    both = Agents(first, second, skills=[Skill("tone", "Sets a tone. Use always.", "Be brief.")])
"""


def test_agents_are_listed_without_running_their_files(workspace):
    workspace.write("agents/pair.py", TWO)
    workspace.write("agents/tools.py", "# For the Agent(s).\ndef f(): pass")
    workspace.write("agents/data.yaml", "orders: []")
    workspace.write("agents/deep/plain.YML", "prompt: p")
    workspace.write("agents/broken.yaml", "prompt: 'open")
    found = {a.name: (a.description, bool(a.problem)) for a in list_agents(workspace.path)}
    assert found == {
        "one": ("The first.", False),
        "two": ("", False),
        "plain": ("", False),
        "broken": ("", True),
    }
    assert not (workspace / "ran").exists()


@pytest.mark.parametrize("reference", ["two", "agents/pair.py:two", "agents/pair.py:second"])
def test_an_agent_is_found_by_name_or_variable_with_its_groups_skills(server, workspace, reference):
    workspace.write("agents/pair.py", TWO)
    server.script("ok")
    load_agent(reference).ask("hi")
    assert "<name>tone</name>" in server.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("pair", "agents/pair.py:one, agents/pair.py:two"),
        ("agents/pair.py", "agents/pair.py:one, agents/pair.py:two"),
        ("one", "agents/one.yaml, agents/pair.py:one"),
        ("agents/pair.py:tow", "Did you mean `two`"),
        ("twoo", "Did you mean `two`"),
        ("agents/piar.py", "Did you mean `pair.py`"),
    ],
)
def test_an_unclear_reference_lists_the_candidates(workspace, reference, said):
    workspace.write("agents/pair.py", TWO)
    workspace.write("agents/one.yaml", "prompt: p")
    with pytest.raises(SetupError, match=said):
        load_agent(reference)


def test_an_error_shows_the_users_frames_and_not_ours(workspace):
    workspace.write(
        "agents/shelf_helper.py", "import json\n\ndef read():\n    return json.loads('{')\n"
    )
    workspace.write("agents/a.py", "import shelf_helper\n\nshelf_helper.read()\n")
    with pytest.raises(DefinitionError) as raised:
        load_agent("agents/a.py")
    (found,) = raised.value.diagnostics
    assert (found.path, found.line) == (str(workspace / "agents/shelf_helper.py"), 4)
    assert found.message.splitlines()[1:] == ["  from agents/a.py:3: shelf_helper.read()"]


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("a = Agent(prompt='p'", "never closed"),
        ("a = Agent(prompt='p', toolz=[])", "Did you mean `tools`"),
        ("a = Agent(prompt='{{x}}')", "undeclared input `x`"),
        ("a = Agent(prompt='p', skills=['absent'])", "no skill named"),
        ("a = Agent(prompt='p', tools=['read_fil'])", "Did you mean `read_file`"),
        ("raise SystemExit(1)", "SystemExit"),
    ],
)
def test_a_mistake_in_python_is_reported_on_its_line(workspace, code, said):
    with pytest.raises(DefinitionError, match=said) as raised:
        load_agent(workspace.write("a.py", f"from arcli import Agent\n\n{code}\n"))
    assert raised.value.diagnostics[0].line == 3


def test_a_file_runs_once_until_it_or_what_it_imports_changes(workspace):
    workspace.write("agents/wording_parts.py", "TEXT = 'old'")
    code = "import arcli, wording_parts\nopen('runs', 'a').write('x')\n"
    path = workspace.write("agents/json.py", code + "a = arcli.Agent(prompt=wording_parts.TEXT)")
    assert [load_agent(path).prompt for _ in range(2)] == ["old", "old"]
    workspace.write("agents/wording_parts.py", "TEXT = 'new'")
    assert (load_agent(path).prompt, load_agent(path).name) == ("new", "json")
    assert (workspace / "runs").read_text() == "xx"


def test_an_agent_from_a_factory_is_found(workspace):
    factory = """
        from arcli import Agent

        def make(tone):
            return Agent(prompt=tone)

        stern = make("Be stern.")
    """
    workspace.write("agents/made.py", factory)
    workspace.write("agents/other.py", "from made import make\nkind = make('Be kind.')")
    assert load_agent("made").prompt == "Be stern."
    with pytest.raises(SetupError, match=r"name the file: agents/other\.py"):
        load_agent("other")
    assert load_agent("agents/other.py").prompt == "Be kind."


def test_a_variable_gives_its_own_agent_whatever_its_name(workspace):
    twins = """
        from arcli import Agent, Agents

        a, b = Agent(name="twin", prompt="a"), Agent(name="twin", prompt="b")
        c = Agent(prompt="c", tools=["*"])
        group = Agents(c, Agent(name="inner", prompt="d"))
    """
    workspace.write("twins.py", twins)
    members = ("a", "b", "twin", "c", "inner")
    assert [load_agent(f"twins.py:{each}").prompt for each in members] == list("abacd")


def test_a_file_imports_from_its_package_and_names_its_projects_modules(workspace):
    workspace.write("arcli.yaml")
    workspace.write("shop_rules.py", "def refund(): ...")
    workspace.write("src/shop_desk/__init__.py", "NAME = 'desk'")
    desk = """
        from arcli import Agent
        from . import NAME

        desk = Agent(name=NAME, prompt="p", tools=["shop_rules:refund"])
    """
    agent = load_agent(workspace.write("src/shop_desk/main.py", desk))
    assert (agent.name, len(agent.tools)) == ("desk", 1)
    assert str(workspace.path) not in sys.path


@pytest.mark.parametrize(
    ("field", "meant"),
    [('output="intger"', "integer"), ('model={"temprature": 0}', "temperature")],
)
def test_types_and_model_settings_are_checked_as_the_file_is_loaded(workspace, field, meant):
    wrong = f'from arcli import Agent\n\nagent = Agent(prompt="p", {field})\n'
    with pytest.raises(DefinitionError) as failure:
        load_agent(workspace.write("wrong.py", wrong))
    (problem,) = failure.value.diagnostics
    assert (problem.line, problem.remedy) == (3, f"Did you mean `{meant}`?")


def test_plain_tools_are_checked_without_importing_pydantic(workspace):
    plain = """
        from arcli import Agent

        def add(a: int, b: float = 1): ...

        agent = Agent(prompt="p", tools=[add])
    """
    workspace.write("plain.py", plain)
    script = "import arcli, sys; arcli.load_agent('plain.py'); sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
