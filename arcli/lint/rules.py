"""Every lint rule. `--explain`, SARIF and docs/lint-rules.md all read this table."""

from arcli.lint.rules_content import CONTENT_RULES
from arcli.lint.rules_format import FORMAT_RULES
from arcli.lint.rules_risk import RISK_RULES

RULES = {rule.code: rule for rule in (*FORMAT_RULES, *CONTENT_RULES, *RISK_RULES)}

# The rules about what a skill runs, downloads, hides or leaks. Installing shows these first.
RISKY_RULES: frozenset[str] = frozenset(rule.code for rule in RISK_RULES)
