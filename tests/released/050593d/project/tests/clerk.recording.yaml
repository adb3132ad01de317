# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: built-in tools that really run
    model: openai/scripted
    transcript:
      - &system-1
        system: |-
          You keep the books.
          ## Available Skills

          A skill holds the instructions for one kind of task. When a task fits a description below, first call the `load_skill` tool with that skill's name, then follow what it returns.

          <available_skills>
          <skill>
          <name>sums</name>
          <description>Adds numbers &lt;exactly&gt; &amp; quickly. Use when asked for a sum.</description>
          </skill>
          </available_skills>
          Be brief.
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
            description: Keep a note.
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
          - name: lookup
            description: Find an order.
            parameters:
              additionalProperties: false
              properties:
                order:
                  type: integer
              required:
                - order
              type: object
          - name: refund
            description: Pay an order back.
            parameters:
              additionalProperties: false
              properties:
                order:
                  type: integer
              required:
                - order
              type: object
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
            description: 'Run a shell command. Allowed: echo, cat, a skill''s own scripts. Allowed if
              the user agrees: date.'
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
      - user: Look around.
      - reply: ''
        calls:
          - tool: bash
            arguments:
              command: echo one; cat missing.txt
          - tool: bash
            arguments:
              command: echo two
          - tool: bash
            arguments:
              command: rm notes.txt
          - tool: read_file
            arguments:
              path: notes.txt
              limit: 1
          - tool: read_file
            arguments:
              path: nots.txt
          - tool: list_files
            arguments:
              path: skills/sums
          - tool: search_files
            arguments:
              pattern: zebra
              path: notes.txt
          - tool: search_files
            arguments:
              pattern: late
              path: notes.txt
          - tool: lookup
            arguments:
              order: 9
        tokens: 15
      - ran: bash
        result: |-
          exit code: 1
          stdout:
          one
          stderr:
          cat: missing.txt: No such file or directory
        status: error
      - ran: bash
        result: |-
          exit code: 0
          stdout:
          two
      - ran: bash
        result: |-
          Command rejected: `rm notes.txt` is not in allowed_commands.
          Allowed: echo, cat, a skill's own scripts. Allowed if the user agrees: date.
        status: refused
      - ran: read_file
        result: |-
          Order 7 is late.
          [Lines 1-1. For more, use offset=2.]
      - ran: read_file
        result: |-
          nots.txt does not exist.
          Did you mean notes.txt?
        status: raised
        raised:
          - ToolError
          - ArcliError
      - ran: list_files
        result: |-
          skills/sums/SKILL.md
          skills/sums/references/
          skills/sums/scripts/
      - ran: search_files
        result: No matches in 1 file.
      - ran: search_files
        result: 'notes.txt:1: Order 7 is late.'
      - ran: lookup
        result: '9'
        status: raised
        raised:
          - KeyError
          - LookupError
      - tool: read_file
        result: |-
          The tool failed: nots.txt does not exist.
          Did you mean notes.txt?
        status: error
      - tool: lookup
        result: 'The tool failed: KeyError: 9'
        status: error
      - reply: Done.
        tokens: 15
        request: 1-8, 14, 10-12, 15
  - name: bad calls and failures
    model: openai/scripted
    transcript:
      - *system-1
      - *tools-1
      - user: Refund order 9.
      - reply: ''
        calls:
          - tool: lokup
            arguments: {}
          - tool: lookup
            arguments:
              order: x
          - tool: lookup
            arguments:
              order: 9
          - tool: refund
            arguments:
              order: 9
          - tool: load_skill
            arguments:
              name: none
          - tool: load_skill
            arguments: {}
          - tool: lookup
            arguments: {}
            error: 'The arguments are not a valid JSON object (Expecting property name enclosed in double
              quotes: line 1 column 2 (char 1)): {bad'
        tokens: 15
      - ran: lookup
        result: 'order: Input should be a valid integer, unable to parse string as an integer'
        status: invalid
      - ran: lookup
        result: '9'
        status: raised
        raised:
          - KeyError
          - LookupError
      - tool: lokup
        result: 'The call was not run: there is no tool named `lokup`. Did you mean `lookup`?'
        status: error
      - tool: lookup
        result: 'The call was not run: order: Input should be a valid integer, unable to parse string
          as an integer'
        status: error
      - tool: lookup
        result: 'The tool failed: KeyError: 9'
        status: error
      - tool: refund
        result: 'Not approved: the user said no.'
        status: error
      - tool: load_skill
        result: 'There is no skill named `none`. Available skills: sums.'
        status: error
      - tool: load_skill
        result: 'The call was not run: `name` is required: the name of a skill, as a string.'
        status: error
      - tool: lookup
        result: 'The call was not run: The arguments are not a valid JSON object (Expecting property name
          enclosed in double quotes: line 1 column 2 (char 1)): {bad'
        status: error
      - reply: Sorry.
        tokens: 15
        request: 1-4, 7-13
  - name: a skill that the user loads
    model: openai/scripted
    transcript:
      - *system-1
      - *tools-1
      - user: |-
          Follow the skill `sums`, which is already loaded:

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
      - user: How do you round?
      - reply: ''
        calls:
          - tool: load_skill
            arguments:
              name: sums
              path: references/rounding.md
        tokens: 15
      - tool: load_skill
        result: |
          Round halves to even.
      - reply: To even.
        tokens: 15
  - name: given results
    model: openai/scripted
    transcript:
      - *system-1
      - *tools-1
      - user: Where is order 1?
      - reply: ''
        calls:
          - tool: lookup
            arguments:
              order: 1
          - tool: bash
            arguments:
              command: date
          - tool: read_file
            arguments:
              path: notes.txt
        tokens: 15
      - ran: lookup
        result: The archive is closed.
        status: raised
        raised:
          - ToolError
          - ArcliError
      - ran: bash
        result: Tuesday
      - ran: read_file
        result: Not for you.
        status: refused
      - tool: lookup
        result: 'The tool failed: The archive is closed.'
        status: error
      - reply: It is closed.
        tokens: 15
        request: 1-4, 8, 6-7
