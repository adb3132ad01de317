# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: Where is order 1041?
    model: local
    transcript:
      - system: |-
          You work at the help desk of a shop. Look up every fact about an order with a tool, and never
          guess one. Start a return only if the customer asks for it. Answer in a few friendly sentences.
      - tools:
          - name: lookup_order
            description: Says what was ordered, where it is, and the day it arrived or is due.
            parameters:
              type: object
              properties:
                order_id:
                  type: string
                  description: The order's number.
              required:
                - order_id
              additionalProperties: false
          - name: check_return
            description: Says whether an order can be sent back now, and for how many more days.
            parameters:
              type: object
              properties:
                order_id:
                  type: string
                  description: The order's number.
              required:
                - order_id
              additionalProperties: false
          - name: start_return
            description: Starts the return of an order, and gives the code for its parcel.
            parameters:
              type: object
              properties:
                order_id:
                  type: string
                  description: The order's number.
              required:
                - order_id
              additionalProperties: false
      - user: Where is order 1041?
      - reply: ''
        calls:
          - tool: lookup_order
            arguments:
              order_id: '1041'
        tokens: 431
      - ran: lookup_order
        result: '{"item": "Desk lamp", "status": "shipped", "delivery_date": "2026-12-27"}'
      - reply: Order 1041 is shipped and will be delivered on December 27, 2026.
        tokens: 144
