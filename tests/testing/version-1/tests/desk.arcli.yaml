agent: desk
cases:
  - turns:
      - say: Find 7
        expect: {tools: [{tool: find, with: {order: "7"}}]}
      - say: In French
        expect: {tools: [french], contains: étiquette}
  - say: Refund 7
    approve: [refund]
    expect: {tools: [refund], max_tokens: 30}
  - say: Find 0
    expect: {contains: Sorry. There is no order 0.}
  - say: Find the secret
    expect: {refused: true}
