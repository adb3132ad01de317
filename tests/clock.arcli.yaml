agent: clock
cases:
  - say: What time is it in Tokyo?
    # The real tool would say something else each minute.
    results: {current_time: "Friday 2026-05-15, 21:40 JST"}
    expect:
      tools:
        - {tool: current_time, with: {time_zone: Asia/Tokyo}}
      matches: "21:40|9:40"
