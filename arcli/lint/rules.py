"""What each lint rule is for. `--explain`, SARIF and docs/lint-rules.md all read this table."""

from textwrap import fill, indent
from typing import NamedTuple

from arcli.core.diagnostics import Severity


class Rule(NamedTuple):
    code: str
    severity: Severity
    summary: str
    reason: str
    # Lines of a skill named `report` that break the rule, and the same lines put right.
    bad: str = ""
    good: str = ""
    # What `--fix` does about it.
    fix: str = ""

    def explanation(self) -> str:
        parts = [f"{self.code} ({self.severity}): {self.summary}", fill(self.reason, 88)]
        if self.bad:
            parts += ["Instead of:", indent(self.bad, "    "), "write:", indent(self.good, "    ")]
        if self.fix:
            parts.append(fill(f"--fix {self.fix}", 88))
        return "\n\n".join(parts)


_ALL = (
    Rule(
        "unreadable",
        "error",
        "The file cannot be read.",
        "It is a link to nothing, its rights forbid reading, or it is larger than 10 MiB.",
    ),
    Rule(
        "encoding",
        "warning",
        "The file is not plain UTF-8.",
        "A byte order mark or UTF-16 hides the opening `---` from most tools. Bytes that are not "
        "valid in the encoding make this an error. Such a file still loads if it is plainly in "
        "Windows-1252.",
        fix="saves the file as UTF-8, with its line ends unchanged.",
    ),
    Rule(
        "file-name",
        "warning",
        "The file is not named SKILL.md.",
        "Other tools look for exactly that name, so `skill.md` works on macOS but not on Linux.",
        fix="renames it.",
    ),
    Rule(
        "frontmatter",
        "error",
        "The frontmatter is missing or never closed.",
        "A skill starts with a line of `---`, its keys, and another line of `---`.",
    ),
    Rule(
        "leading-space",
        "warning",
        "Blank lines or spaces come before the frontmatter.",
        "Most tools find frontmatter only at the very start of a file.",
        fix="removes them.",
    ),
    Rule(
        "yaml-syntax",
        "error",
        "The frontmatter is YAML that other tools refuse.",
        "They skip such a skill, often without a word. The usual causes are `: ` in a value, a "
        "symbol at its start, a tab, and a second line that is not indented. With `--strict`, "
        "anchors, tags and merges count too.",
        "description: Formats reports. Use when: a report is wanted",
        'description: "Formats reports. Use when: a report is wanted"',
        "quotes the value, or corrects its spacing.",
    ),
    Rule(
        "yaml-cut-short",
        "error",
        "YAML takes part of a value as a comment.",
        "Other tools drop everything from ` #` on. A comment is left alone if `# ` follows the "
        "end of a sentence or two spaces.",
        "description: Use when asked about ticket #42 or its reports.",
        'description: "Use when asked about ticket #42 or its reports."',
        "quotes the value.",
    ),
    Rule(
        "duplicate-key",
        "error",
        "A key is set twice.",
        "arcli takes the later value. Other tools take the earlier, or refuse the file.",
        "license: MIT\nlicense: Apache-2.0",
        "license: Apache-2.0",
    ),
    Rule(
        "missing-key",
        "error",
        "`name` or `description` is missing or empty.",
        "They are all that a model sees until it loads the skill, so it cannot load without them.",
        "description:",
        "description: Formats reports. Use when asked for one.",
        "adds a missing name, taken from the folder.",
    ),
    Rule(
        "misspelt-key",
        "error",
        "A key is misspelt or in the wrong case.",
        "Other tools ignore it. For a key that is not required, this is a warning.",
        "descripton: Formats reports. Use when asked for one.",
        "description: Formats reports. Use when asked for one.",
        "corrects the key.",
    ),
    Rule(
        "unknown-key",
        "warning",
        "A key is not in the specification.",
        "The keys of well-known tools pass. With `--strict` only the specification's six do, and "
        "any other is an error.",
        "owner: billing",
        "metadata:\n  owner: billing",
    ),
    Rule(
        "wrong-type",
        "error",
        "A value has the wrong shape.",
        "`name`, `description`, `license` and `compatibility` are text, and `metadata` maps keys "
        "to text. A wrong optional value does not stop the skill from loading.",
        "compatibility:\n  - git\n  - jq",
        "compatibility: Needs git and jq.",
        "quotes a name or description that is in brackets.",
    ),
    Rule(
        "unquoted-value",
        "warning",
        "Text would be read as a number, a date or a switch.",
        "arcli keeps what was written. Other tools turn `1.10` into 1.1, or fail on it.",
        "metadata:\n  version: 1.10",
        'metadata:\n  version: "1.10"',
        "quotes the value.",
    ),
    Rule(
        "too-long",
        "error",
        "A value is longer than the specification allows.",
        "The limits are 64 characters for `name`, 1,024 for `description` and 500 for "
        "`compatibility`.",
    ),
    Rule(
        "name-style",
        "error",
        "The name has characters that the specification forbids.",
        "A name is lower-case letters and digits, with single hyphens between them.",
        "name: Report",
        "name: report",
        "rewrites the name. Agents that list the old one need the same change.",
    ),
    Rule(
        "name-mismatch",
        "error",
        "The name differs from the folder's.",
        "Other tools refuse the skill or lose its files. For a skill inside another skill, this "
        "is a warning.",
        "name: reports",
        "name: report",
    ),
    Rule(
        "duplicate-name",
        "error",
        "Two skills in one source have the same name.",
        "An agent cannot tell which is meant, so neither loads. Each path that you give is a "
        "source, and so is each folder named `skills` below it.",
    ),
    Rule(
        "vague-description",
        "warning",
        "The description does not say when to use the skill.",
        "A model chooses by the description alone. The rule looks for wording such as `when`, "
        "`use for` or `triggers`. It passes over other languages than English, and skills that "
        "only the user can load.",
        "description: Formats reports.",
        "description: Formats reports. Use when asked for one.",
    ),
    Rule(
        "similar-description",
        "warning",
        "Two descriptions are nearly the same.",
        "When 85% of their words are shared, a model will pick between the skills by chance.",
    ),
    Rule(
        "empty-body",
        "warning",
        "The skill has no instructions.",
        "Loading it gives the model nothing, and some tools refuse it.",
    ),
    Rule(
        "long-body",
        "warning",
        "The body is longer than 500 lines.",
        "All of it enters the conversation when the skill loads. A bundled file costs nothing "
        "until it is read.",
    ),
    Rule(
        "dead-reference",
        "warning",
        "The body refers to a file that the skill does not have.",
        "The rule checks Markdown links, and paths in `scripts/`, `references/` and `assets/`. It "
        "passes over examples, placeholders and files that the text says to create.",
    ),
    Rule(
        "script-syntax",
        "warning",
        "A bundled Python or shell script does not parse.",
        "Scripts are parsed, never run: by the Python that runs arcli, and by `bash -n` where "
        "bash is installed. A script whose `requires-python` asks for a newer Python is skipped. "
        "So is a template: a file with blanks such as `{{ name }}` or `<NAME>` that lies outside "
        "`scripts/` or is named as one.",
    ),
    Rule(
        "hidden-character",
        "warning",
        "A file holds an invisible or bidirectional character.",
        "These can hide instructions from a person who reviews the skill. Joiners within emoji "
        "and within scripts that need them pass.",
    ),
    Rule(
        "credential",
        "warning",
        "A file holds what looks like a real key, token or password.",
        "It would go to the model's provider and to everyone who gets the skill. Reports show it "
        "starred out. Plain placeholders pass.",
    ),
)
RULES = {rule.code: rule for rule in _ALL}

# The rules about what a skill runs, downloads, hides or leaks. Installing shows these first.
RISKY_RULES: frozenset[str] = frozenset(
    (
        "download-and-run",
        "decode-and-run",
        "runs-on-load",
        "hooks",
        "hidden-instruction",
        "hidden-character",
        "credential",
        "outside-path",
    )
)
