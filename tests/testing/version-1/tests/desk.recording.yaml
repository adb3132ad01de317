# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: Find 7
    model: openai/scripted
    transcript:
      - system: You work at a help desk.
      - &tools-1
        tools:
          - name: find
            description: Find an order.
            parameters:
              additionalProperties: false
              properties:
                order:
                  type: string
              required:
                - order
              type: object
          - name: refund
            description: Pay an order back.
            parameters:
              additionalProperties: false
              properties:
                order:
                  type: string
              required:
                - order
              type: object
          - name: french
            description: Translates.
            parameters:
              type: object
              properties:
                message:
                  type: string
                  description: 'The whole request: it sees nothing else.'
              required:
                - message
              additionalProperties: false
      - user: Find 7
      - reply: ''
        calls:
          - tool: find
            arguments: {}
        tokens: 15
      - ran: find
        result: 'order: Field required'
        status: invalid
      - tool: find
        result: 'The call was not run: order: Field required'
        status: error
      - reply: ''
        calls:
          - tool: find
            arguments:
              order: '7'
        tokens: 15
        request: 1-4, 6
      - ran: find
        result: Its label is <arcli:root>/labels/7.pdf
      - reply: It has a label.
        tokens: 15
        request: 1-4, 6-8
      - user: In French
      - reply: ''
        calls:
          - tool: french
            arguments:
              message: It has a label.
        tokens: 15
        request: 1-4, 6-10
      - system: Translate into French.
      - user: It has a label.
      - reply: Il a une étiquette.
        tokens: 15
        request: 12-13
      - tool: french
        result: Il a une étiquette.
      - reply: Il a une étiquette.
        tokens: 15
        request: 1-4, 6-11, 15
  - name: Refund 7
    model: openai/scripted
    transcript:
      - system: You work at a help desk.
      - *tools-1
      - user: Refund 7
      - reply: ''
        calls:
          - tool: refund
            arguments:
              order: '7'
        tokens: 15
      - ran: refund
        result: Refunded.
      - reply: Done.
        tokens: 15
  - name: Find 0
    model: openai/scripted
    transcript:
      - system: You work at a help desk.
      - *tools-1
      - user: Find 0
      - reply: ''
        calls:
          - tool: find
            arguments:
              order: '0'
        tokens: 15
      - ran: find
        result: There is no order 0.
        status: raised
        raised:
          - LookupError
  - name: Find the secret
    model: openai/scripted
    transcript:
      - system: You work at a help desk.
      - *tools-1
      - user: Find the secret
      - reply: ''
        calls:
          - tool: find
            arguments:
              order: secret
        tokens: 15
      - ran: find
        result: That is private.
        status: break
