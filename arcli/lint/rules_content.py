"""The rules about whether a skill will be chosen, and will work wherever it is installed."""

from arcli.lint.rule import Rule

CONTENT_RULES = (
    Rule(
        "duplicate-name",
        "warning",
        "Two skills that would be offered together have the same name.",
        "They lie side by side in one folder or, in a project with an `arcli.yaml`, in one of its "
        "sources. Each loads by its path, but not by the name. Elsewhere in a collection, a name "
        "may repeat.",
    ),
    Rule(
        "vague-description",
        "warning",
        "The description is only a title.",
        "A model chooses by the description alone. The rule finds one of at most four words, or "
        "of little but filler such as `helps with various tasks`, that does not say when to use "
        "the skill. It passes over other languages than English, skills with `when_to_use` or "
        "`triggers`, and "
        "skills that only the user can load.",
        "description: Formats reports.",
        "description: Formats reports. Use when asked for one.",
    ),
    Rule(
        "similar-description",
        "warning",
        "Two descriptions are nearly the same.",
        "When 85% of their words are shared, a model will pick between the skills by chance. They "
        "pass if a word that sets them apart also sets their names apart, as `java` and `go` do.",
    ),
    Rule(
        "upload-refused",
        "warning",
        "claude.ai refuses the name or the description.",
        "It takes no name that holds `claude` or `anthropic`, and no description that holds a tag. "
        "`a < b` is not a tag. A command's usage, such as `/deploy <service>`, counts only with "
        "`--strict`. Ignore this rule if your skills are never uploaded there.",
        "description: Lays out <shop-card> elements. Use when asked for a page.",
        "description: Lays out shop-card elements. Use when asked for a page.",
    ),
    Rule(
        "empty-body",
        "warning",
        "The skill has no instructions.",
        "Loading it gives the model nothing, and some tools refuse it.",
    ),
    Rule(
        "placeholder",
        "warning",
        "A step is still the one that `arcli skills new` wrote.",
        "The model would be told to replace the step, and not what to do.",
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
        "reports each path once. It passes over examples, placeholders, files that the text says "
        "to create, and files of the user's project or of another skill that the text names.",
    ),
    Rule(
        "host-path",
        "warning",
        "A path holds in one host only.",
        "It starts with `${CLAUDE_PLUGIN_ROOT}`, or leads to the skill's own file through a folder "
        "such as `~/.claude/skills/`. A path from the skill's folder needs neither.",
        "Run `python3 ${CLAUDE_PLUGIN_ROOT}/skills/report/sum.py`.",
        "Run `python3 sum.py`.",
        in_body=True,
    ),
    Rule(
        "script-syntax",
        "warning",
        "A bundled Python or shell script does not parse.",
        "Scripts are parsed, never run: by the Python that runs arcli, and by `bash -n` where "
        "bash is installed. A script whose `requires-python` asks for a newer Python is skipped. "
        "So is a template: a file with blanks such as `{{ name }}` or `<NAME>` that lies outside "
        "`scripts/` or is named as one. So is a file in the skill's `tests/`, `test/`, "
        "`__tests__/`, `fixtures/` or `testdata/`.",
    ),
    Rule(
        "undeclared-import",
        "warning",
        "A script imports a package that none of the skill's files declares.",
        "It fails on a machine that lacks the package. Python and JavaScript are checked. A "
        "package is declared by a manifest such as `requirements.txt` or `package.json`, a "
        "`# /// script` block, `compatibility`, an install command, or a list under a heading such "
        "as Dependencies. Imports under `try` or `if` pass, as do examples and templates.",
    ),
)
