agent: math
cases:
  - say: What is (2 + 3) * 4?
    expect: {skills: [math-calculator], tools: [bash], contains: "20"}
  - say: What is 2 to the power of 32?
    expect:
      tools:
        - load_skill
        - {tool: bash, with: {command: {contains: "| bc"}}}
      in_order: true
      matches: '4,?294,?967,?296'
      max_rounds: 4
