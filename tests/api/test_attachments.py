"""Images and PDFs: from the user and from tools, in requests and in sessions."""

import subprocess

import pytest

from arcli import Agent, Image, SetupError
from arcli.runtime.history import MOST_IMAGES
from arcli.testing import ScriptedModel, call
from tests.support.images import PDF, PNG, parts_sent
from tests.support.workspace import ARCLI

DOT = Image.from_bytes(PNG)


def test_paths_bytes_and_images_are_attached_and_text_joins_the_message(workspace):
    workspace.write("scan.dat", PDF)
    workspace.write("notes.txt", "Größe und Maße für die Küche".encode("cp1252"))
    model = ScriptedModel("Seen.")
    Agent(prompt="p", model=model).ask("Look", attach=["scan.dat", PNG, DOT, "notes.txt"])
    message = model.requests[0].messages[-1]
    assert [(image.media_type, image.name) for image in message.images] == [
        ("application/pdf", "scan.dat"),
        ("image/png", ""),
        ("image/png", ""),
    ]
    assert "Größe und Maße" in message.content
    assert "not valid UTF-8, and read as" in message.content


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.png", None, "Cannot attach missing.png: No such file"),
        ("https://x.test/a.png", None, "does not download"),
        ("a.bin", bytes(range(256)), "is not text"),
        ("big.png", PNG + bytes(10 * 2**20), "too large"),
        (".env", b"A=1", "may hold secrets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_attached_stops_before_the_model(workspace, name, content, cause):
    if content:
        workspace.write(name, content)
    with pytest.raises(SetupError, match=cause):
        Agent(prompt="p", model=ScriptedModel()).ask("Look", attach=name)


@pytest.mark.parametrize(
    ("value", "text"), [(DOT, "[image/png]"), (PNG, "[image/png]"), (["A chart.", DOT], "A chart.")]
)
def test_a_function_may_return_an_image(workspace, value, text):
    def draw():
        return value

    model = ScriptedModel(call("draw"), "Seen.")
    Agent(prompt="p", tools=[draw], model=model).ask("Draw")
    result = model.requests[1].messages[-1]
    assert (result.content, result.images) == (text, (DOT,))


def test_read_file_and_load_skill_show_images_and_pdfs(workspace):
    workspace.write("form.pdf", PDF)
    workspace.skill("brand")
    workspace.write("skills/brand/logo.png", PNG)
    calls = [call("read_file", path="form.pdf"), call("load_skill", name="brand", path="logo.png")]
    model = ScriptedModel(calls, "Seen.")
    Agent(
        prompt="p", tools=["read_file"], skills=[str(workspace / "skills/brand")], model=model
    ).ask("Look")
    names = [image.name for message in model.requests[1].messages for image in message.images]
    assert names == ["form.pdf", "logo.png"]


def test_only_the_newest_images_stay_in_a_request_and_all_in_the_transcript(workspace):
    def page(number: int):
        return Image.from_bytes(PNG, f"page-{number}")

    model = ScriptedModel(*(call("page", number=number) for number in range(12)), "Read.")
    chat = Agent(prompt="p", tools=[page], model=model).conversation()
    chat.ask("Compare", attach=[Image.from_bytes(PNG, "mine")])
    for request in model.requests:
        assert sum(len(message.images) for message in request.messages) <= MOST_IMAGES
    last = model.requests[-1].messages
    names = [image.name for message in last for image in message.images]
    assert (names[0], names[-1]) == ("mine", "page-11")
    assert "No longer shown: page-0" in last[3].content
    assert sum(len(message.images) for message in chat.messages) == 13


def test_images_that_the_model_has_yet_to_see_all_stay(workspace):
    model = ScriptedModel("Seen.")
    Agent(prompt="p", model=model).ask("Sort these", attach=[DOT] * 20)
    assert len(model.requests[0].messages[-1].images) == 20


def test_run_takes_attachments_and_a_piped_image_and_its_session_keeps_them(workspace, server):
    workspace.write("agents/a.yaml", "prompt: p")
    workspace.write("scan.pdf", PDF)
    server.script("Seen.", "Still.")
    subprocess.run([*ARCLI, "run", "a", "--attach", "scan.pdf"], input=PNG, check=True)
    workspace.run("run", "a", "--continue", "And now?")
    for request in server.requests:
        assert parts_sent(request) == ["file", "image_url"]
    assert "scan.pdf" in workspace.run("sessions", "list").stdout


def test_chat_attaches_a_pdf(workspace, server):
    workspace.write("agents/a.yaml", "prompt: p")
    workspace.write("scan.pdf", PDF)
    server.script("Seen.")
    workspace.run("chat", "a", stdin="What is in @scan.pdf?\n")
    assert parts_sent(server.requests[0]) == ["text", "file"]
