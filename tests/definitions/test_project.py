import os

import pytest

from arcli import Agent, AgentFailed, DefinitionError
from arcli.core.secrets import child_environment
from arcli.definitions.config import save_model, user_config_file
from arcli.definitions.model_choice import Models
from arcli.definitions.project import open_project


def chosen(own=None, flag=None):
    project = open_project()
    return Models(project.config, project.env, flag).choose(own)


def test_the_model_is_the_first_of_flag_agent_variable_project_and_user(workspace):
    save_model(user_config_file(), "users")
    assert chosen().name == "users"
    workspace.write("arcli.yaml", "model: projects")
    assert chosen().name == "projects"
    os.environ["ARCLI_MODEL"] = "variable"
    assert chosen().name == "variable"
    assert chosen("agents").name == "agents"
    assert chosen("agents", "flag").name == "flag"


def test_with_no_model_the_error_gives_the_remedies(workspace):
    with pytest.raises(AgentFailed, match=r"(?s)No model is set.*ARCLI_MODEL.*-m local"):
        Agent(prompt="p", path=None).ask("hi")


def test_aliases_chain_and_take_the_agents_settings(workspace):
    workspace.write(
        "arcli.yaml",
        """
        model: quick
        models:
          quick: fast
          fast: {name: gpt-4o, temperature: 1, seed: 3}
          gpt-4o: {name: gpt-4o, timeout: 9}
        """,
    )
    model = chosen({"temperature": 0})
    assert (model.name, model.timeout) == ("gpt-4o", 9)
    assert model.parameters == {"temperature": 0, "seed": 3}


def test_the_flag_drops_the_agents_endpoint_and_key(workspace):
    own = {"name": "m", "api_base": "http://127.0.0.1:9", "api_key_env": "OWN_KEY"}
    assert (chosen(own, "other").api_base, chosen(own, "other").api_key_env) == (None, None)


def test_a_gguf_file_is_found_from_the_file_that_names_it(workspace, monkeypatch):
    workspace.write("arcli.yaml", "model: local/weights/a.gguf")
    monkeypatch.chdir(workspace.write("deep/file").parent)
    assert chosen().name == f"local/{workspace / 'weights/a.gguf'}"


def test_the_project_is_found_by_walking_up(workspace, monkeypatch):
    workspace.write("arcli.yaml")
    monkeypatch.chdir(workspace.write("deep/down/file").parent)
    assert open_project().root == workspace.path


def test_dotenv_loses_to_the_environment_and_stays_from_children(workspace):
    os.environ["SET_ALREADY"] = "real"
    text = "\ufeffSHOP=north\r\nexport SET_ALREADY=file\r\n\r\nnot a line\r\nBOTH=${SHOP}-1\r\n"
    workspace.write(".env", text.encode())
    project = open_project()
    assert [os.environ[name] for name in ("SHOP", "SET_ALREADY", "BOTH")] == [
        "north",
        "real",
        "north-1",
    ]
    assert [warning.line for warning in project.warnings] == [4]
    assert "SHOP" not in child_environment()


def test_config_problems_come_together(workspace):
    workspace.write("arcli.yaml", "modle: x\nmodels: [a]\n")
    with pytest.raises(DefinitionError) as raised:
        open_project()
    assert [d.code for d in raised.value.diagnostics] == ["unknown-key", "wrong-type"]


def test_saving_a_model_keeps_the_rest_of_the_file(workspace):
    path = workspace.write("arcli.yaml", "# Mine.\nagent: a")
    save_model(path, "ollama/gemma:7b")
    assert path.read_text() == "# Mine.\nagent: a\nmodel: ollama/gemma:7b\n"
