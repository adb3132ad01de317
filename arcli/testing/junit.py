"""Results as JUnit XML, which CI services read."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from xml.etree import ElementTree

from arcli.core.files import write_atomically
from arcli.core.frozen import frozen
from arcli.core.secrets import redact
from arcli.core.text import printable
from arcli.testing.runner import Status


@frozen
class CaseOutcome:
    file: str
    line: int
    name: str
    status: Status
    seconds: float = 0.0
    details: str = ""


def write_junit(path: Path, verdicts: Sequence[CaseOutcome]) -> None:
    root = ElementTree.Element("testsuites", {"name": "arcli", **_totals(verdicts)})
    by_file = attrgetter("file")
    for file, group in groupby(sorted(verdicts, key=by_file), by_file):
        cases = list(group)
        suite = ElementTree.SubElement(root, "testsuite", {"name": _clean(file), **_totals(cases)})
        suite.extend(map(_test_case, cases))
    ElementTree.indent(root)
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _test_case(verdict: CaseOutcome) -> ElementTree.Element:
    attributes = {
        "classname": _clean(verdict.file),
        "file": _clean(verdict.file),
        "line": str(verdict.line),
        "name": _clean(verdict.name),
        "time": f"{verdict.seconds:.3f}",
    }
    case = ElementTree.Element("testcase", attributes)
    details = _clean(verdict.details)
    if verdict.status != "passed":
        tag = "error" if verdict.status == "error" else "failure"
        message = details.partition("\n")[0]
        ElementTree.SubElement(case, tag, type=verdict.status, message=message).text = details
    elif details:
        ElementTree.SubElement(case, "system-out").text = details
    return case


def _totals(verdicts: Sequence[CaseOutcome]) -> dict[str, str]:
    statuses = [verdict.status for verdict in verdicts]
    errors = statuses.count("error")
    return {
        "tests": str(len(statuses)),
        "failures": str(len(statuses) - statuses.count("passed") - errors),
        "errors": str(errors),
        "time": f"{sum(verdict.seconds for verdict in verdicts):.3f}",
    }


def _clean(text: str) -> str:
    """Without keys, and without the characters that XML cannot hold."""
    return printable(redact(text)).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
