# `arcli test` replays these cases from dates.recording.yaml, with no model and no key.
# After a change to the agent or its skill, `arcli test --record` asks the model again.
agent: dates
cases:
  - say: What day of the week is 2031-03-09?
    expect: {skills: [date-calculator], tools: [bash], contains: Sunday}
  - say: How many days are there from 2024-02-01 to 2025-03-01?
    expect:
      tools:
        - {tool: bash, with: {command: {contains: dates.py between}}}
      contains: "394"
      max_rounds: 4
