"""The rules about a SKILL.md's format: its file, its frontmatter and its keys."""

from arcli.lint.rule import Rule

FORMAT_RULES = (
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
        "A byte order mark or UTF-16 hides the opening `---` from most tools. An older encoding, "
        "such as Windows-1252, is an error: arcli guesses which it is, loads the file, and says "
        "how it was read.",
        fix="saves the file as UTF-8, with its line ends unchanged. It leaves a UTF-8 file with a "
        "stray byte for you to correct.",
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
        "A key is not in the specification, and looks like a slip.",
        "It is close to a well-known key, or it has a space. Other keys are summed up in one line "
        "below the findings. With `--strict`, any key but the specification's six and your "
        "`allowed_keys` is an error.",
        "auther: billing",
        "metadata:\n  author: billing",
    ),
    Rule(
        "wrong-type",
        "error",
        "A value has the wrong shape.",
        "`name`, `description`, `license` and `compatibility` are text, and `metadata` maps keys "
        "to text. A wrong optional value does not stop the skill from loading. The nested "
        "`metadata` of well-known hosts, such as OpenClaw, counts only with `--strict`.",
        "compatibility:\n  - git\n  - jq",
        "compatibility: Needs git and jq.",
        "quotes a name or description that is in brackets.",
    ),
    Rule(
        "unquoted-value",
        "warning",
        "Text would be read as a number, a date or a switch.",
        "arcli keeps what was written. Other tools turn `1.10` into 1.1, or fail on it. In "
        "`metadata`, a value that survives, such as `28` or a date, counts only with `--strict`.",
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
        "writes the folder's name, if that is valid. Agents that list the old name need the same "
        "change.",
    ),
    Rule(
        "name-mismatch",
        "error",
        "The name differs from the folder's.",
        "Other tools refuse the skill or lose its files. For a skill inside another skill, this "
        "is a warning, and a name that ends with the folder's counts only with `--strict`.",
        "name: reports",
        "name: report",
    ),
)
