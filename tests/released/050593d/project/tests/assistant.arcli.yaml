agent: assistant
cases:
  - name: a skill and its script
    say: What is 2 + 3?
    approve: [bash]
    expect: {skills: [sums], tools: [bash], contains: "5"}
  - name: files, and a denied change
    say: Which order is late?
    expect: {tools: [read_file], refused: [edit_file], contains: "7"}
