# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: a skill and its script
    model: openai/scripted
    transcript:
      - &system-1
        system: |-
          You are a helpful assistant in the user's terminal. Answer plainly and briefly.
          Use a tool only when the request needs one. The user approves each command and each change.

          ## Available Skills

          A skill holds the instructions for one kind of task. When a task fits a description below, first call the `load_skill` tool with that skill's name, then follow what it returns.

          <available_skills>
          <skill>
          <name>sums</name>
          <description>Adds numbers &lt;exactly&gt; &amp; quickly. Use when asked for a sum.</description>
          </skill>
          </available_skills>
      - &tools-1
        tools:
          - name: read_file
            description: Read a text file.
            parameters:
              type: object
              properties:
                path:
                  type: string
                  description: Relative to the working folder.
                offset:
                  type: integer
                  minimum: 0
                  description: First line, from 1.
                limit:
                  type: integer
                  minimum: 0
                  description: Number of lines.
                column:
                  type: integer
                  minimum: 0
                  description: Only to continue a very long line.
              required:
                - path
          - name: list_files
            description: List a folder, or find files by name.
            parameters:
              type: object
              properties:
                path:
                  type: string
                  description: 'Default: the working folder.'
                glob:
                  type: string
                  description: Find matching files at any depth, such as *.py.
                offset:
                  type: integer
                  minimum: 0
                  description: First entry, from 1.
              required: []
          - name: search_files
            description: Find lines in files.
            parameters:
              type: object
              properties:
                pattern:
                  type: string
                  description: A regular expression.
                path:
                  type: string
                  description: 'Default: the working folder.'
                glob:
                  type: string
                  description: Only these files, such as *.py.
                ignore_case:
                  type: boolean
              required:
                - pattern
          - name: write_file
            description: Create a text file, or replace all of one.
            parameters:
              type: object
              properties:
                path:
                  type: string
                  description: Relative to the working folder.
                content:
                  type: string
              required:
                - path
                - content
          - name: edit_file
            description: Replace text in a file.
            parameters:
              type: object
              properties:
                path:
                  type: string
                  description: Relative to the working folder.
                old_text:
                  type: string
                  description: The exact text to replace.
                  minLength: 1
                new_text:
                  type: string
                replace_all:
                  type: boolean
              required:
                - path
                - old_text
                - new_text
          - name: load_skill
            description: Load the instructions of one of the available skills.
            parameters:
              type: object
              properties:
                name:
                  type: string
                  description: The skill's name.
                  enum:
                    - sums
                path:
                  type: string
                  description: A bundled file's relative path. Leave it out to get the instructions.
              required:
                - name
          - name: bash
            description: 'Run a shell command. Allowed if the user agrees: any command.'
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
      - user: What is 2 + 3?
      - reply: ''
        calls:
          - tool: load_skill
            arguments:
              name: sums
        tokens: 15
      - tool: load_skill
        result: |-
          <skill_content name="sums">
          # Skill: sums

          Run `python <arcli:root>/skills/sums/scripts/add.py $ARGUMENTS`. See references/rounding.md.

          Base directory: <arcli:root>/skills/sums
          Relative paths in this skill start at its base directory.
          To read a file below, call `load_skill` with its relative `path`.
          <skill_files>
          <file><arcli:root>/skills/sums/references/rounding.md</file>
          <file><arcli:root>/skills/sums/scripts/add.py</file>
          </skill_files>
          </skill_content>
      - reply: ''
        calls:
          - tool: bash
            arguments:
              command: python scripts/add.py 2 3
        tokens: 15
      - ran: bash
        result: |-
          exit code: 0
          stdout:
          5
        approval: granted
      - reply: It is 5.
        tokens: 15
  - name: files, and a denied change
    model: openai/scripted
    transcript:
      - *system-1
      - *tools-1
      - user: Which order is late?
      - reply: ''
        calls:
          - tool: list_files
            arguments: {}
          - tool: read_file
            arguments:
              path: notes.txt
        tokens: 15
      - ran: list_files
        result: |-
          AGENTS.md
          agents/
          arcli.yaml
          notes.txt
          skills/
          tests/
      - ran: read_file
        result: |
          Order 7 is late.
          Order 8 is here.
      - reply: ''
        calls:
          - tool: edit_file
            arguments:
              path: notes.txt
              old_text: late
              new_text: lost
        tokens: 15
      - ran: edit_file
        result: 'Not approved: the user said no.'
        status: refused
        approval: denied
      - reply: Order 7.
        tokens: 15
