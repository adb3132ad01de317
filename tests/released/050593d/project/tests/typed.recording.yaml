# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: a corrected answer
    model: openai/scripted
    transcript:
      - system: |-
          Count the words in one two.

          ## Available Skills

          A skill holds the instructions for one kind of task. When a task fits a description below, first call the `activate_skill` tool with that skill's name, then follow what it returns.

          <available_skills>
          <skill>
          <name>counting</name>
          <description>Counts. Use when counting.</description>
          </skill>
          </available_skills>

          Give your final answer as one JSON value, with nothing around it, that fits this JSON Schema:
          {"type": "object", "properties": {"words": {"type": "integer"}}, "required": ["words"]}
      - tools:
          - name: activate_skill
            description: Load the instructions of one of the available skills.
            parameters:
              type: object
              properties:
                name:
                  type: string
                  description: The skill's name.
                  enum:
                    - counting
              required:
                - name
      - output:
          type: object
          properties:
            words:
              type: integer
          required:
            - words
      - user: Follow the instructions above.
      - reply: ''
        calls:
          - tool: activate_skill
            arguments:
              name: counting
        tokens: 15
      - tool: activate_skill
        result: Count slowly.
      - reply: Two.
        tokens: 15
      - user: 'That answer does not fit the schema: it is not JSON. Send the corrected JSON.'
      - reply: '{"words": 2}'
        tokens: 15
