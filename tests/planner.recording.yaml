# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: destination=Lisbon, days=2
    model: local
    transcript:
      - system: |-
          Plan the trip in the request: one entry for each day, one short sight per half-day.

          Give your final answer as one JSON value, with nothing around it, that fits this JSON Schema:
          {"$defs": {"Day": {"properties": {"morning": {"type": "string"}, "afternoon": {"type": "string"}}, "required": ["morning", "afternoon"], "type": "object"}}, "properties": {"destination": {"type": "string"}, "days": {"items": {"$ref": "#/$defs/Day"}, "type": "array"}}, "required": ["destination", "days"], "type": "object"}
      - output:
          $defs:
            Day:
              properties:
                morning:
                  type: string
                afternoon:
                  type: string
              required:
                - morning
                - afternoon
              type: object
          properties:
            destination:
              type: string
            days:
              items:
                $ref: '#/$defs/Day'
              type: array
          required:
            - destination
            - days
          type: object
      - user: '{"destination": "Lisbon", "days": 2}'
      - reply: '{"destination": "Lisbon", "days": [{"morning": "Visit the Belem Tower and Jeronimos Monastery",
          "afternoon": "Explore the Chiado neighborhood"}, {"morning": "Take a cable car to the top of
          the Castle of Sao Jorge", "afternoon": "Visit the Jeronimos Monastery and the adjacent Armazém
          da Graça"}, {"morning": "Visit the Jeronimos Monastery and the adjacent Armazém da Graça", "afternoon":
          "Explore the Chiado neighborhood"}]}'
        tokens: 283
