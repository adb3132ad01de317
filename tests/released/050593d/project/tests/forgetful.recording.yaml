# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: a summary
    model: openai/scripted
    transcript:
      - system: Chat.
      - user: Tell me more about the weather in spring. Tell me more about the weather in spring. Tell
          me more about the weather in spring. Tell me more about the weather in spring. Tell me more
          about the weather in spring. Tell me more about the weather in spring. Tell me more about the
          weather in spring. Tell me more about the weather in spring. Tell me more about the weather
          in spring. Tell me more about the weather in spring. Tell me more about the weather in spring.
          Tell me more about the weather in spring.
      - reply: Mild.
        tokens: 15
      - user: Tell me more about the weather in summer. Tell me more about the weather in summer. Tell
          me more about the weather in summer. Tell me more about the weather in summer. Tell me more
          about the weather in summer. Tell me more about the weather in summer. Tell me more about the
          weather in summer. Tell me more about the weather in summer. Tell me more about the weather
          in summer. Tell me more about the weather in summer. Tell me more about the weather in summer.
          Tell me more about the weather in summer.
      - reply: Hot.
        tokens: 15
      - system: Summarise this conversation so that an assistant can carry on from the summary alone.
          Keep the user's goals and preferences, decisions, facts, names, numbers, paths, what tools did
          and found, and what is still open. Be brief. Write only the summary.
      - user: |-
          User: Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring. Tell me more about the weather in spring.

          Assistant: Mild.

          User: Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer. Tell me more about the weather in summer.

          Assistant: Hot.
      - reply: They asked about seasons.
        tokens: 15
        window: 400
        request: 6-7
      - user: |-
          A summary of our conversation so far:

          They asked about seasons.
      - user: Tell me more about the weather in autumn. Tell me more about the weather in autumn. Tell
          me more about the weather in autumn. Tell me more about the weather in autumn. Tell me more
          about the weather in autumn. Tell me more about the weather in autumn. Tell me more about the
          weather in autumn. Tell me more about the weather in autumn. Tell me more about the weather
          in autumn. Tell me more about the weather in autumn. Tell me more about the weather in autumn.
          Tell me more about the weather in autumn.
      - reply: Windy.
        tokens: 15
        request: 1, 9-10
