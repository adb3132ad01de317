agent: order-support
cases:
  - say: Where is order 1041?
    expect:
      tools:
        - {tool: lookup_order, with: {order_id: "1041"}}
      no_tools: [start_return]
      matches: (?i)shipped
