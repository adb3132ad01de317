"""Results as JUnit XML, which CI services read."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

from arcli.core.files import write_atomically
from arcli.core.secrets import redact
from arcli.core.text import printable
from arcli.testing.runner import Status


@dataclass(frozen=True)
class Verdict:
    file: str
    line: int
    name: str
    status: Status
    seconds: float = 0.0
    details: str = ""


def write_junit(path: Path, verdicts: Sequence[Verdict]) -> None:
    root = ElementTree.Element("testsuites", {"name": "arcli", **_totals(verdicts)})
    for file, group in groupby(sorted(verdicts, key=lambda v: v.file), lambda v: v.file):
        cases, file = list(group), _clean(file)
        suite = ElementTree.SubElement(root, "testsuite", {"name": file, **_totals(cases)})
        for verdict in cases:
            place = {"classname": file, "file": file, "line": str(verdict.line)}
            name, time = _clean(verdict.name), f"{verdict.seconds:.3f}"
            case = ElementTree.SubElement(suite, "testcase", place, name=name, time=time)
            if verdict.status != "passed":
                details = _clean(verdict.details)
                tag = "error" if verdict.status == "error" else "failure"
                message = details.partition("\n")[0]
                problem = ElementTree.SubElement(case, tag, type=verdict.status, message=message)
                problem.text = details
    ElementTree.indent(root)
    write_atomically(path, ElementTree.tostring(root, "utf-8", xml_declaration=True) + b"\n")


def _totals(verdicts: Sequence[Verdict]) -> dict[str, str]:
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
