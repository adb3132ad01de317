# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: What day of the week is 2031-03-09?
    model: local
    transcript:
      - &system-1
        system: |-
          You answer questions about dates. Never count days in your head: load the skill and follow it.
          ## Available Skills

          A skill holds the instructions for one kind of task. When a task fits a description below, first call the `load_skill` tool with that skill's name, then follow what it returns.

          <available_skills>
          <skill>
          <name>date-calculator</name>
          <description>Calculates with calendar dates. Use when asked for the day of the week of a date, the days between two dates, or the date some days before or after another.</description>
          </skill>
          </available_skills>
      - &tools-1
        tools:
          - name: load_skill
            description: Load the instructions of one of the available skills.
            parameters:
              type: object
              properties:
                name:
                  type: string
                  description: The skill's name.
                  enum:
                    - date-calculator
                path:
                  type: string
                  description: A bundled file's relative path. Leave it out to get the instructions.
              required:
                - name
          - name: bash
            description: 'Run a shell command. Allowed: a skill''s own scripts.'
            parameters:
              type: object
              properties:
                command:
                  type: string
                timeout:
                  type: integer
                  minimum: 0
                  description: Seconds. Optional.
                cwd:
                  type: string
                  description: 'Optional. Default: the user''s folder.'
              required:
                - command
      - user: What day of the week is 2031-03-09?
      - reply: ''
        calls:
          - tool: load_skill
            arguments:
              name: date-calculator
        tokens: 138
      - &tool-1
        tool: load_skill
        result: |-
          <skill_content name="date-calculator">
          # Skill: date-calculator

          Run the script and report what it prints. Write each date as YYYY-MM-DD, or as `today`.

          ```bash
          # What day of the week is 4 July 2026?
          python3 scripts/dates.py weekday 2026-07-04
          # How many days are there from March 1, 2024 to December 25, 2024?
          python3 scripts/dates.py between 2024-03-01 2024-12-25
          # What is the date 90 days after 2025-01-15?
          python3 scripts/dates.py add 2025-01-15 90
          # What was the date 10 days ago?
          python3 scripts/dates.py add today -10
          ```

          Base directory: <arcli:root>/skills/date-calculator
          Relative paths in this skill start at its base directory.
          To read a file below, call `load_skill` with its relative `path`.
          <skill_files>
          <file><arcli:root>/skills/date-calculator/scripts/dates.py</file>
          </skill_files>
          </skill_content>
      - reply: ''
        calls:
          - tool: bash
            arguments:
              command: python3 scripts/dates.py weekday 2031-03-09
        tokens: 280
      - ran: bash
        result: |-
          exit code: 0
          stdout:
          2031-03-09 is a Sunday
      - reply: The answer is that 2031-03-09 is a Sunday.
        tokens: 105
  - name: How many days are there from 2024-02-01 to 2025-03-01?
    model: local
    transcript:
      - *system-1
      - *tools-1
      - user: How many days are there from 2024-02-01 to 2025-03-01?
      - reply: ''
        calls:
          - tool: load_skill
            arguments:
              name: date-calculator
        tokens: 150
      - *tool-1
      - reply: ''
        calls:
          - tool: bash
            arguments:
              command: python3 scripts/dates.py between 2024-02-01 2025-03-01
        tokens: 302
      - ran: bash
        result: |-
          exit code: 0
          stdout:
          394 days
      - reply: There are 394 days from 2024-02-01 to 2025-03-01.
        tokens: 121
