import os

import pytest

from arcli.core.questions import InputRequested
from arcli.core.run import Run
from arcli.core.tool import ToolContext
from arcli.tools.ask_user import ASK_USER


def ask(folder, answer, **arguments):
    """The tool's result, and the question as the user saw it."""
    questions = []

    def listen(event):
        if isinstance(event, InputRequested):
            questions.append(event.question)
            event.answer(answer)

    result = ASK_USER.run(arguments, ToolContext(Run([listen]), folder, folder, os.environ))
    return result, questions[0]


def test_the_answer_is_the_result(tmp_path):
    result, question = ask(tmp_path, " Lisbon\n", question="Which city?")
    assert (question, result.text, result.bare) == ("Which city?", "Lisbon", None)


@pytest.mark.parametrize(
    ("options", "answer", "expected"),
    [
        (["red", "green", "blue"], "2", "green"),
        (["red", "green", "blue"], "1, 3", "red\nblue"),
        (["red", "green", "blue"], "4", "4"),
        (["red", "green", "blue"], "2 but darker", "2 but darker"),
        (["red"], ",", ","),
        (["2", "4", "8"], "2", "2"),
    ],
)
def test_options_are_chosen_by_number(tmp_path, options, answer, expected):
    result, question = ask(tmp_path, answer, question="Which?", options=options)
    assert f"1. {options[0]}" in question
    assert result.text == expected


@pytest.mark.parametrize(("answer", "told"), [(None, "Nobody answered"), ("", "empty answer")])
def test_the_model_is_told_when_there_is_no_answer(tmp_path, answer, told):
    result, _ = ask(tmp_path, answer, question="Which city?")
    assert told in result.text
    assert result.bare == ""
