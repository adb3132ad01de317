"""Follows docs/tutorial.md step by step, with the scripted server as the model."""

import re
import shlex

from tests.support.model_server import call
from tests.support.workspace import REPOSITORY

_STEP = re.compile(r"(?:`([^`\n]+)`:\n\n)?^(`{3,})(\w+)\n(.*?)^\2$", re.MULTILINE | re.DOTALL)


def follow_the_skill(request):
    last = request["messages"][-1]
    if last["role"] == "user":
        return call("load_skill", name="postage")
    if example := re.search(r"python3 \S+", last["content"]):
        return call("bash", command=f"{example[0]} 12")
    return last["content"].splitlines()[-1]


def test_the_tutorial_ends_in_a_passing_test(server, workspace):
    server.fallback = follow_the_skill
    printed = []
    for path, _, language, text in _STEP.findall((REPOSITORY / "docs/tutorial.md").read_text()):
        if language != "console":
            workspace.write(path, text.encode())
            continue
        typed = "".join(re.findall(r"(?m)^> (.*\n)", text))
        for line in re.findall(r"(?m)^\$ (.*)", text):
            program, *arguments = shlex.split(line, comments=True)
            if program == "cd":
                workspace.path /= arguments[0]
            else:
                done = workspace.run(*arguments, stdin=typed, code=int(line.endswith("# fails")))
                printed.append(done.stdout)
    assert any("The postage is 22.00 euros." in text for text in printed)
    assert "+You answer a shop's customers politely." in printed[-3]
    assert "3 passed" in printed[-1]
