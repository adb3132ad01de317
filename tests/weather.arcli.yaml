# Every case gives the tool's result, so even `--record` leaves the weather service alone.
agent: weather
cases:
  - say: What is the weather in Berlin?
    results: {get_weather: "Berlin: 17.5 °C, 0.0 mm of rain, wind 12.0 km/h"}
    expect:
      tools:
        - {tool: get_weather, with: {location: Berlin}}
      contains: "17.5"
  - name: An error that `recover` does not know reaches the caller
    say: What is the weather in Oslo?
    results:
      - {tool: get_weather, error: The reply made no sense.}
    expect: {fails: made no sense}
