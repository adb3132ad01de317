# Written by arcli. Do not edit: `arcli test --record` makes it again.
format: 1
cases:
  - name: What is the weather in Berlin?
    model: local
    transcript:
      - system: You report the weather in one sentence. Always look it up with your tool.
      - &tools-1
        tools:
          - name: get_weather
            description: Report the weather right now at a place.
            parameters:
              additionalProperties: false
              properties:
                location:
                  description: A town's name alone, such as Berlin.
                  type: string
              required:
                - location
              type: object
      - user: What is the weather in Berlin?
      - reply: ''
        calls:
          - tool: get_weather
            arguments:
              location: Berlin
        tokens: 255
      - ran: get_weather
        result: 'Berlin: 17.5 °C, 0.0 mm of rain, wind 12.0 km/h'
      - reply: Berlin is currently experiencing a temperature of 17.5 degrees Celsius, with a slight chance
          of rain and a wind speed of 12.0 kilometers per hour.
        tokens: 120
  - name: An error that `recover` does not know reaches the caller
    model: local
    transcript:
      - system: You report the weather in one sentence. Always look it up with your tool.
      - *tools-1
      - user: What is the weather in Oslo?
      - reply: ''
        calls:
          - tool: get_weather
            arguments:
              location: Oslo
        tokens: 255
      - ran: get_weather
        result: The reply made no sense.
        status: raised
        raised:
          - ToolError
          - ArcliError
