prompt: Count the words in {{text}}.
inputs: {text: string}
output: {type: object, properties: {words: {type: integer}}, required: [words]}
skills:
  - {name: counting, description: Counts. Use when counting., instructions: Count slowly.}
skill_tool: activate_skill
