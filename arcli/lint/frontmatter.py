"""Checks of a skill's keys and values that do not affect how it loads."""

import re

import yaml

from arcli.core.node import Node
from arcli.skills.document import Document
from arcli.skills.fields import SPECIFIED_KEYS, VENDOR_KEYS, replacement
from arcli.skills.repairs import quoted
from arcli.skills.report import Place, Report

_SAYS_WHEN = (
    r"(?i)\b(?:when(?:ever)?|trigger\w*|proactively"
    r"|if (?:the |an? )?(?:user|you|asked|task|request|someone)\w*"
    r"|(?:used?|useful|invoke|apply|applies|activates?|load|call|run|ideal|best|intended|suitable)"
    r"(?: this| it| the)?(?: skill)?(?: only| always)?[ :]+"
    r"(?:for|to|if|after|before|during|while|on|in|with|across|any|as|at|once|cases?)"
    r"|for (?:any|all|every|tasks|questions|requests)"
    r"|users? (?:asks?|wants?|needs?|says?|mentions?))\b"
)
# Letters beyond Latin-1's signs, or the small words of other languages that use this alphabet.
_NOT_ENGLISH = (
    r"[^\W\x00-\xff]{2}|[à-öø-ÿ].*[à-öø-ÿ]"
    r"|\b(?:und|wenn|für|que|para|cuando|quando|quand|pour|les|voor|wanneer|och|untuk|kun)\b"
)
# What a YAML 1.1 parser makes a number, a switch, a date or a null.
_RESOLVER = yaml.resolver.Resolver()
_MAYBE_UNPORTABLE = r"\t|[|>][-+\d]*#"
_MAYBE_FEATURE = _MAYBE_UNPORTABLE + r"|[\x85\u2028\u2029&!<]|\n\.\.\.|\n---"
_FEATURES = (yaml.AnchorToken, yaml.TagToken, yaml.DocumentStartToken, yaml.DocumentEndToken)
_SWITCHES = ("disable-model-invocation", "user-invocable")


def check_frontmatter(document: Document, *, strict: bool) -> None:
    report = document.report
    for key, node in document.fields.items():
        if key not in SPECIFIED_KEYS:
            _check_other_key(key, node, report, strict)
        elif key == "metadata":
            _check_metadata(node, report)
        elif node.written is not None:
            _check_quoting(key, node, report)
        elif node.given and key in ("license", "compatibility"):
            _wrong_type(f"`{key}`", "text", node, report)
        elif key == "allowed-tools" and any(item.written is None for item in node.items()):
            _wrong_type(f"`{key}`", "text or a list of names", node, report)
    if document.fields:
        _check_portability(document, strict)
    _check_description(document)


def _check_other_key(key: str, node: Node, report: Report, strict: bool) -> None:
    place = Place.of(node.key or node)
    if key in _SWITCHES and (node.written or "").lower() not in ("true", "false", "yes", "no"):
        _wrong_type(f"`{key}`", "true or false", node, report)
    if key in VENDOR_KEYS and not strict:
        return
    remedy = "Move it under `metadata`, or remove it."
    if " " in key:
        remedy = "If this line continues the one above, indent it and quote the value."
    message = f"`{key}` is not a key of the Agent Skills specification."
    report.add("error" if strict else "warning", "unknown-key", place, message, remedy)


def _check_metadata(node: Node, report: Report) -> None:
    if node.given and not isinstance(node.value, dict):
        _wrong_type("`metadata`", "a mapping of keys to text", node, report)
        return
    for key, value in node.children.items():
        if value.written is None:
            _wrong_type(f"`{key}` in `metadata`", "text", value, report)
        else:
            _check_quoting(str(key), value, report)


def _wrong_type(subject: str, shape: str, node: Node, report: Report) -> None:
    remedy = "Write it on one line, in quotes." if shape == "text" else f"Write {shape} here."
    place = Place.of(node.key or node)
    report.add("error", "wrong-type", place, f"{subject} must be {shape}.", remedy)


def _check_quoting(key: str, node: Node, report: Report) -> None:
    text = node.written
    if not text or len(text) > 40 or (key == "description" and not node.given):
        return
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    kind = {"int": "a number", "float": "a number", "bool": "true or false", "timestamp": "a date"}
    if (read_as := tag.rpartition(":")[2]) == "str":
        return
    edits = replacement(node, quoted(text), report)
    if edits and edits[0].start == node.column - 1:  # Otherwise it starts with a quote.
        message = f"Other tools read `{key}` as {kind.get(read_as, 'no value')}, not as text."
        report.add("warning", "unquoted-value", Place.of(node), message, "Quote it.", edits)


def _check_portability(document: Document, strict: bool) -> None:
    """The pure Python scanner is as fussy as most others, and says where each feature is used."""
    if not re.search(_MAYBE_FEATURE if strict else _MAYBE_UNPORTABLE, document.yaml):
        return
    report, remedy = document.report, "Write each value out in full."
    try:
        for token in yaml.scan(document.yaml, Loader=yaml.SafeLoader):
            merges = isinstance(token, yaml.ScalarToken) and token.plain and token.value == "<<"
            if strict and (merges or isinstance(token, _FEATURES)):
                place = Place(token.start_mark.line + 1, token.start_mark.column + 1)
                message = "Strict YAML parsers refuse anchors, tags, merges and document markers."
                report.add("error", "yaml-syntax", place, message, remedy)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = Place(mark.line + 1, mark.column + 1) if mark else Place()
        message = f"Many YAML parsers refuse this: {error.problem}."
        report.add("error", "yaml-syntax", place, message, "Use spaces, or quote the value.")


def says_when(description: str) -> bool:
    """Whether a description tells when to use its skill. One that is not English passes."""
    return " when " in description or any(
        re.search(p, description) for p in (_SAYS_WHEN, _NOT_ENGLISH)
    )


def _check_description(document: Document) -> None:
    description = document.description
    if not description or "when_to_use" in document.fields or "triggers" in document.fields:
        return
    if document.model_invocable and not says_when(description):
        document.report.add(
            "warning",
            "vague-description",
            Place.of(document.fields["description"]),
            "The description does not say when to use the skill.",
            "Add a sentence such as `Use when the user asks to ...`.",
        )
