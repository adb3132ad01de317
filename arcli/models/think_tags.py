"""Reasoning that a server leaves in the content, between tags at the start of a reply."""

from typing import Literal

# Not `<thinking>`, which authors ask for in their prompts and expect in the answer.
_TAGS = {"<think>": "</think>", "[THINK]": "[/THINK]", "◁think▷": "◁/think▷"}


class ThinkTagSplitter:
    """Splits streamed content into reasoning and text. A tag may come in any number of pieces."""

    def __init__(self) -> None:
        self._place: Literal["start", "reasoning", "after", "text"] = "start"
        self._closing_tag = ""
        # Leading space, kept apart so that it is not scanned again with each piece.
        self._space: list[str] = []
        # What may turn out to be part of a tag.
        self._held = ""

    def add(self, piece: str) -> tuple[str, str]:
        """The reasoning and the text that are certain by now."""
        if self._place == "text":
            return "", piece
        rest = self._held + piece
        self._held = ""
        reasoning = ""
        if self._place == "start":
            rest = self._at_start(rest)
        if self._place == "reasoning":
            reasoning, rest = self._in_reasoning(rest)
        if self._place == "after":
            rest = rest.lstrip()
            if rest:
                self._place = "text"
        return reasoning, rest

    def finish(self) -> tuple[str, str]:
        """The reasoning and the text that were held back."""
        if self._place == "start":
            return "", "".join(self._space) + self._held
        return self._held, ""

    def _at_start(self, content: str) -> str:
        visible = content.lstrip()
        self._space.append(content.removesuffix(visible))
        for opening, closing in _TAGS.items():
            if visible.startswith(opening):
                self._place = "reasoning"
                self._closing_tag = closing
                return visible.removeprefix(opening)
            if opening.startswith(visible):
                self._held = visible
                return ""
        self._place = "text"
        return "".join(self._space) + visible

    def _in_reasoning(self, content: str) -> tuple[str, str]:
        reasoning, closed, rest = content.partition(self._closing_tag)
        if closed:
            self._place = "after"
            return reasoning, rest
        for length in range(len(self._closing_tag) - 1, 0, -1):
            if content.endswith(self._closing_tag[:length]):
                self._held = content[-length:]
                return content[:-length], ""
        return content, ""


def split_unopened(typed_answer: str) -> tuple[str, str]:
    """The reasoning and the JSON, where the chat template itself wrote the opening tag."""
    reasoning, closed, rest = typed_answer.partition("</think>")
    if closed and not reasoning.lstrip().startswith(("{", "[", '"', "```")):
        return reasoning, rest.lstrip()
    return "", typed_answer
