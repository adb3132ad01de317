"""The description of one lint rule."""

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
    # Whether the example is part of the body, and not of the frontmatter.
    in_body: bool = False

    def explanation(self) -> str:
        """What `--explain` prints."""
        from textwrap import fill, indent

        parts = [f"{self.code} ({self.severity}): {self.summary}", fill(self.reason, 88)]
        if self.bad:
            parts += ["Instead of:", indent(self.bad, "    "), "write:", indent(self.good, "    ")]
        if self.fix:
            parts.append(fill(f"--fix {self.fix}", 88))
        return "\n\n".join(parts)
