# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: What time is it in Tokyo?
    model: local
    transcript:
      - system: You tell the time. Always look it up with your tool.
      - tools:
          - name: current_time
            description: Give the date and time right now in a time zone.
            parameters:
              additionalProperties: false
              properties:
                time_zone:
                  description: An IANA name, such as Europe/Lisbon or Asia/Tokyo.
                  type: string
              required:
                - time_zone
              type: object
      - user: What time is it in Tokyo?
      - reply: ''
        calls:
          - tool: current_time
            arguments:
              time_zone: Asia/Tokyo
        tokens: 277
      - ran: current_time
        result: Friday 2026-05-15, 21:40 JST
      - reply: It is Friday, May 15, 2026, at 9:40 PM in Tokyo.
        tokens: 100
