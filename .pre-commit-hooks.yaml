- id: arcli-skills-lint
  name: arcli skills lint
  description: Check SKILL.md files. Add --fix or --strict with `args`.
  entry: arcli skills lint
  language: python
  files: '(^|/)(SKILL|[Ss]kill)\.md$'
  # Test fixtures are data, but would be checked if they were named.
  exclude: '/(fixtures|testdata)/|/(tests?|__tests__|evals|assets)/.+/'
  # One process, so that names and descriptions are compared across all the files.
  require_serial: true
