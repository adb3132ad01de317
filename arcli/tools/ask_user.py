"""The built-in `ask_user` tool."""

from collections.abc import Sequence

from arcli.core.tool import Arguments, Tool, ToolContext, ToolResult

MOST_OPTIONS = 20

_NO_ANSWER = (
    "Nobody answered. Do not ask again. Go on with the most reasonable choice and say what you "
    "assumed, or stop and say what you need to know."
)


def _ask_user(arguments: Arguments, context: ToolContext) -> ToolResult:
    options = arguments.get("options") or ()
    answer = context.ask(_with_options(arguments["question"], options))
    if answer is None:
        return ToolResult(_NO_ANSWER, bare="")
    answer = answer.strip()
    if not answer:
        return ToolResult("The user gave an empty answer.", bare="")
    return ToolResult(_chosen(answer, options))


def _with_options(question: str, options: Sequence[str]) -> str:
    if not options:
        return question
    lines = [question]
    for number, option in enumerate(options, 1):
        lines.append(f"  {number}. {option}")
    lines.append("Type a number, or an answer of your own.")
    return "\n".join(lines)


def _chosen(answer: str, options: Sequence[str]) -> str:
    """The options that an answer such as `2` or `1, 3` numbers, or else the answer itself."""
    if answer in options:
        # Among the options 2, 4 and 8, the answer 2 means what it says.
        return answer
    by_number = {str(number): option for number, option in enumerate(options, 1)}
    numbers = answer.replace(",", " ").split()
    if numbers and all(number in by_number for number in numbers):
        return "\n".join(by_number[number] for number in numbers)
    return answer


ASK_USER = Tool(
    "ask_user",
    "Ask the user a question and wait for the answer. Use it for what only they can decide.",
    {
        "type": "object",
        "properties": {
            "question": {"type": "string", "minLength": 1},
            "options": {
                "type": "array",
                "items": {"type": "string"},
                "maxItems": MOST_OPTIONS,
                "description": "Answers to choose from. The user may give another.",
            },
        },
        "required": ["question"],
    },
    _ask_user,
    kind="built_in",
)
