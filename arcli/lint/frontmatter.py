"""Checks of a skill's keys and values that do not affect how it loads."""

import re
from collections.abc import Collection
from functools import lru_cache

import yaml

from arcli.core.node import Node
from arcli.core.text import nearest
from arcli.lint.descriptions import check_description
from arcli.lint.hosts import check_upload
from arcli.skills.document import Document
from arcli.skills.fields import SPECIFIED_KEYS, VENDOR_KEYS, replacement
from arcli.skills.repairs import quoted
from arcli.skills.report import FileReport, Place

# What a YAML 1.1 parser makes a number, a switch, a date or a null.
_RESOLVER = yaml.resolver.Resolver()
_TYPE_NAMES = {
    "int": "a number",
    "float": "a number",
    "bool": "true or false",
    "timestamp": "a date",
}
# Values that read the same when they are turned back into text, unlike `1.10`, `007` and `no`.
_ROUND_TRIPS = r"true|false|-?(?:0|[1-9]\d{0,14})(?:\.(?:0|\d{0,5}[1-9]))?|\d{4}-\d\d-\d\d"
_MAYBE_UNPORTABLE = r"\t|[|>][-+\d]*#"
_MAYBE_FEATURE = _MAYBE_UNPORTABLE + r"|[\x85\u2028\u2029&!<]|\n\.\.\.|\n---"
_FEATURES = (yaml.AnchorToken, yaml.TagToken, yaml.DocumentStartToken, yaml.DocumentEndToken)
_SWITCHES = ("disable-model-invocation", "user-invocable")
# Keys of `metadata` under which well-known hosts keep settings of any shape.
_HOST_METADATA = ("openclaw", "clawdbot", "clawdis", "moltbot", "hermes", "nanobot", "requires")


def check_frontmatter(
    document: Document, *, strict: bool, allowed_keys: Collection[str] = ()
) -> None:
    """`allowed_keys` are a project's own, at the top or in `metadata`. Any value passes there."""
    report = document.report
    for key, node in document.fields.items():
        if key not in SPECIFIED_KEYS:
            if key not in allowed_keys:
                _check_other_key(key, node, report, strict)
        elif key == "metadata":
            _check_metadata(node, report, strict, allowed_keys)
        elif node.written is not None:
            _check_quoting(key, node, report)
        elif node.given and key in ("license", "compatibility"):
            _wrong_type(f"`{key}`", "text", node, report)
        elif key == "allowed-tools" and any(item.written is None for item in node.items()):
            _wrong_type(f"`{key}`", "text or a list of names", node, report)
    if document.fields:
        _check_portability(document, strict)
    check_description(document)
    check_upload(document, strict=strict)


def extra_keys(document: Document) -> list[str]:
    """The keys that no well-known tool reads, and that do not look like mistakes."""
    return [
        key
        for key in document.fields
        if key not in SPECIFIED_KEYS and key not in VENDOR_KEYS and not _likely_mistake(key)
    ]


def _check_other_key(key: str, node: Node, report: FileReport, strict: bool) -> None:
    if key in _SWITCHES and (node.written or "").lower() not in ("true", "false", "yes", "no"):
        _wrong_type(f"`{key}`", "true or false", node, report)
    remedy = _likely_mistake(key)
    if not (remedy or strict):
        return
    report.add(
        "error" if strict else "warning",
        "unknown-key",
        Place.of(node.key or node),
        f"`{key}` is not a key of the Agent Skills specification.",
        remedy or "Move it under `metadata`, or add it to `allowed_keys` under `lint`.",
    )


@lru_cache(maxsize=1024)
def _likely_mistake(key: str) -> str | None:
    """The remedy for a key that looks like a slip, or None for one that was probably meant."""
    if key in VENDOR_KEYS:
        return None
    if " " in key:
        return "If this line continues the one above, indent it and quote the value."
    written = key.lower()
    close = nearest(key, SPECIFIED_KEYS + VENDOR_KEYS)
    if close is None or abs(len(close) - len(key)) > 1 or close[0] != written[:1]:
        return None
    # `Author`, `authors` and `tag` are spelt as they were meant.
    is_variant = written.removesuffix("s") == close.removesuffix("s")
    if is_variant or len(set(close.lower()) ^ set(written)) > 2:
        return None
    return f"Did you mean `{close}`?"


def _check_metadata(
    node: Node, report: FileReport, strict: bool, allowed_keys: Collection[str]
) -> None:
    if node.given and not isinstance(node.value, dict):
        _wrong_type("`metadata`", "a mapping of keys to text", node, report)
        return
    for key, value in node.children.items():
        if value.written is not None:
            if strict or not _round_trips(value):
                _check_quoting(str(key), value, report)
        elif key not in allowed_keys and (strict or key not in _HOST_METADATA):
            _wrong_type(f"`{key}` in `metadata`", "text", value, report)


def _round_trips(node: Node) -> bool:
    return bool(re.fullmatch(_ROUND_TRIPS, node.written or ""))


def _wrong_type(subject: str, shape: str, node: Node, report: FileReport) -> None:
    remedy = "Write it as one line of text." if shape == "text" else f"Write {shape} here."
    place = Place.of(node.key or node)
    report.add("error", "wrong-type", place, f"{subject} must be {shape}.", remedy)


def _check_quoting(key: str, node: Node, report: FileReport) -> None:
    text = node.written
    if not text or len(text) > 40 or (key == "description" and not node.given):
        return
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    read_as = tag.rpartition(":")[2]
    if read_as == "str":
        return
    edits = replacement(node, quoted(text), report)
    if edits and edits[0].start == node.column - 1:  # Otherwise it starts with a quote.
        kind = _TYPE_NAMES.get(read_as, "no value")
        message = f"Other tools read `{key}` as {kind}, not as text."
        report.add("warning", "unquoted-value", Place.of(node), message, "Quote it.", edits)


def _check_portability(document: Document, strict: bool) -> None:
    """The pure Python scanner is as fussy as most others, and says where each feature is used."""
    if not re.search(_MAYBE_FEATURE if strict else _MAYBE_UNPORTABLE, document.yaml):
        return
    report = document.report
    try:
        for token in yaml.scan(document.yaml, Loader=yaml.SafeLoader):
            merges = isinstance(token, yaml.ScalarToken) and token.plain and token.value == "<<"
            if strict and (merges or isinstance(token, _FEATURES)):
                place = Place(token.start_mark.line + 1, token.start_mark.column + 1)
                message = "Strict YAML parsers refuse anchors, tags, merges and document markers."
                report.add("error", "yaml-syntax", place, message, "Write each value out in full.")
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = Place(mark.line + 1, mark.column + 1) if mark else Place()
        message = f"Many YAML parsers refuse this: {error.problem}."
        report.add("error", "yaml-syntax", place, message, "Use spaces, or quote the value.")
