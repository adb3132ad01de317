"""Realistic skills in any number, the same on every run.

    python benchmarks/corpus.py FOLDER COUNT

A SKILL.md averages about 5 KB. A third have references, a fifth a Python script and a tenth a
shell script. One in twenty has a mistake, and one in twenty nearly repeats another's description.
"""

import random
import sys
from pathlib import Path

_VERBS = (
    "reviews formats migrates audits summarises validates converts schedules reconciles translates "
    "deploys archives profiles labels forecasts merges redacts indexes compares publishes"
)
_THINGS = (
    "invoices contracts dashboards queries releases tickets schemas recipes transcripts budgets "
    "manifests alerts surveys shipments payslips diagrams backups licences rosters catalogues "
    "receipts certificates playlists itineraries changelogs spreadsheets proposals logs maps orders"
)
_PLACES = (
    "billing support warehouse payroll research marketing security platform legal mobile "
    "procurement analytics training logistics finance clinic library studio factory newsroom"
)
_SENTENCES = (
    "Read the {0} from the {1} team before you change anything, and note which {2} they mention.",
    "If the {0} disagree with the {2}, ask the user which the {1} team treats as the record.",
    "Keep the {0} in their original order — the {1} team compares them with the {2} by position.",
    "Run `git diff --stat` and list every file that touches the {0} or the {2}.",
    "Never guess a figure: leave it blank, and say which of the {0} was missing it.",
    "See [the {1} handbook](https://example.com/{1}/{0}) for how the {2} are numbered.",
)
_BLOCK = """```json
{{"kind": "{0}", "owner": "{1}", "related": ["{2}"], "checked": true}}
```

| Field | Meaning |
|---|---|
| `kind` | Always "{0}" |
| `owner` | The team that answers for it |
"""
_PYTHON_FUNCTION = '''

def total_{0}(rows: list[dict[str, str]]) -> float:
    """Add up the {0}, skipping blanks."""
    amounts = [float(row["{0}"]) for row in rows if row.get("{0}", "").strip()]
    if not amounts:
        raise SystemExit("There are no {0} in the file.")
    return round(sum(amounts), 2)
'''
_SHELL = """#!/usr/bin/env bash
set -euo pipefail
for file in "$@"; do
  if grep -q "{0}" "$file"; then
    printf '%s: %s\\n' "$file" "$(wc -l <"$file")"
  fi
done
"""


def write_skills(folder: Path, count: int) -> list[str]:
    """Write `count` skills directly below `folder`, and return their names."""
    chance = random.Random(0)
    names, description = [], ""
    for number in range(count):
        verb, place = chance.choice(_VERBS.split()), chance.choice(_PLACES.split())
        things = chance.sample(_THINGS.split(), 5)
        name = f"{place}-{things[0]}-{number}"
        if number % 20 == 19:
            description += " Always."
        else:
            description = (
                f"{verb.capitalize()} {things[0]} for the {place} team, with their {things[1]} and "
                f"{things[2]}. Use when asked about {things[3]}, {things[4]} or form {number}."
            )
        for relative, text in _files(number, name, description, chance).items():
            path = folder / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        names.append(name)
    return names


def _files(number: int, name: str, description: str, chance: random.Random) -> dict[str, str]:
    files, body = {}, _prose(chance, chance.randint(2, 10))
    if number % 3 == 0:
        files["references/rules.md"] = f"# Rules\n{_prose(chance, 4)}"
        body += "\nRead [the rules](references/rules.md) for the hard cases.\n"
    if number % 5 == 0:
        functions = map(_PYTHON_FUNCTION.format, chance.sample(_THINGS.split(), 6))
        files["scripts/totals.py"] = '"""Totals for a report."""\n' + "".join(functions)
        body += "\nRun `python scripts/totals.py FILE` for the totals.\n"
    if number % 10 == 1:
        files["scripts/count.sh"] = _SHELL.format(name)
        body += "\nRun `bash scripts/count.sh FILE` to count the lines.\n"
    if number % 40 == 7:
        description += " Note: this is slow"
    if number % 40 == 27:
        body += "\nFill in [the template](assets/template.md).\n"
    extra = 'license: MIT\nmetadata:\n  author: example\n  version: "1.0"\n' * (number % 4 == 0)
    header = f"---\nname: {name}\ndescription: {description}\n{extra}---\n"
    return files | {"SKILL.md": f"{header}\n# {name}\n{body}"}


def _prose(chance: random.Random, sections: int) -> str:
    def filled(template: str) -> str:
        first, second = chance.sample(_THINGS.split(), 2)
        return template.format(first, chance.choice(_PLACES.split()), second)

    parts = []
    for section in range(sections):
        steps = (f"{n}. {filled(s)}\n" for n, s in enumerate(chance.sample(_SENTENCES, 6), 1))
        parts.append(f"\n## Part {section + 1}\n\n{''.join(steps)}\n{filled(_BLOCK)}")
    return "".join(parts)


if __name__ == "__main__":
    write_skills(Path(sys.argv[1]), int(sys.argv[2]))
