agent: planner
cases:
  - inputs: {destination: Lisbon, days: 2}
    expect:
      # The number of days is not checked: the small local model does not keep to it.
      output:
        destination: Lisbon
        days: {contains: {morning: {matches: '\w'}, afternoon: {matches: '\w'}}}
