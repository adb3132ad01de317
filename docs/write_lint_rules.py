"""Write lint-rules.md from the table of rules: python docs/write_lint_rules.py"""

from pathlib import Path

from arcli.lint.rule import Rule
from arcli.lint.rules import RULES

_INTRODUCTION = """\
# Lint rules

<!-- Written by docs/write_lint_rules.py from arcli/lint/rules.py. -->

These are the rules of `arcli skills lint`. `--explain CODE` prints one in the terminal, and
[Skills](skills.md#lint) tells how to choose among them. The examples are lines of a skill
named `report`.

| Code | Severity | `--fix` | Finds |
|---|---|---|---|"""


def page() -> str:
    rows = [
        f"| [{r.code}](#{r.code}) | {r.severity} | {'yes' if r.fix else 'no'} | {r.summary} |"
        for r in RULES.values()
    ]
    return "\n\n".join(["\n".join([_INTRODUCTION, *rows]), *map(_section, RULES.values())]) + "\n"


def _section(rule: Rule) -> str:
    parts = [f"## {rule.code}", f"{rule.summary} {rule.reason}"]
    if rule.bad:
        lines = [f"- {line}" for line in rule.bad.split("\n")]
        lines += [f"+ {line}" for line in rule.good.split("\n")]
        parts.append("\n".join(["```diff", *lines, "```"]))
    if rule.fix:
        parts.append(f"`--fix` {rule.fix}")
    return "\n\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("lint-rules.md").write_text(page(), encoding="utf-8")
