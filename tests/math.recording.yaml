# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: What is (2 + 3) * 4?
    model: local
    transcript:
      - &system-1
        system: |-
          You answer arithmetic questions. Never calculate in your head: load the skill and follow it.
          ## Available Skills

          A skill holds the instructions for one kind of task. When a task fits a description below, first call the `load_skill` tool with that skill's name, then follow what it returns.

          <available_skills>
          <skill>
          <name>math-calculator</name>
          <description>Calculates with numbers exactly. Use when asked to add, subtract, multiply or divide, or for a power, root, percentage or any other arithmetic.</description>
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
                    - math-calculator
                path:
                  type: string
                  description: A bundled file's relative path. Leave it out to get the instructions.
              required:
                - name
          - name: bash
            description: 'Run a shell command. Allowed: echo, bc, a skill''s own scripts.'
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
      - user: What is (2 + 3) * 4?
      - reply: ''
        calls:
          - tool: load_skill
            arguments:
              name: math-calculator
        tokens: 128
      - &tool-1
        tool: load_skill
        result: |-
          <skill_content name="math-calculator">
          # Skill: math-calculator

          Write the question as one expression, pipe it to `bc`, and report the number that it prints.

          ```bash
          # What is 12 plus 30, times 4?
          echo '(12 + 30) * 4' | bc
          # What is 2 to the power of 10?
          echo '2 ^ 10' | bc
          # What is the remainder of 17 divided by 5?
          echo '17 % 5' | bc
          ```

          `bc` drops decimals unless `scale` is set, so set it for division, roots and percentages.

          ```bash
          # What is 22 divided by 7?
          echo 'scale=6; 22 / 7' | bc
          # What is the square root of 2?
          echo 'scale=6; sqrt(2)' | bc
          # What is 15% of 80?
          echo 'scale=6; 80 * 15 / 100' | bc
          ```

          Base directory: <arcli:root>/skills/math-calculator
          Relative paths in this skill start at its base directory.
          </skill_content>
      - reply: ''
        calls:
          - tool: bash
            arguments:
              command: echo '(2 + 3) * 4' | bc
        tokens: 291
      - ran: bash
        result: |-
          exit code: 0
          stdout:
          20
      - reply: The answer is 20.
        tokens: 74
  - name: What is 2 to the power of 32?
    model: local
    transcript:
      - *system-1
      - *tools-1
      - user: What is 2 to the power of 32?
      - reply: ''
        calls:
          - tool: load_skill
            arguments:
              name: math-calculator
        tokens: 128
      - *tool-1
      - reply: ''
        calls:
          - tool: bash
            arguments:
              command: echo '2 ^ 32' | bc
        tokens: 288
      - ran: bash
        result: |-
          exit code: 0
          stdout:
          4294967296
      - reply: 2 to the power of 32 equals 4294967296.
        tokens: 96
