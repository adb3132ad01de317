agent: clerk
cases:
  - name: built-in tools that really run
    say: Look around.
    run_tools: "*"
    expect: {tools: [bash, read_file, list_files, search_files], refused: [bash]}
  - name: bad calls and failures
    say: Refund order 9.
    expect: {refused: [refund], contains: Sorry}
  - name: a skill that the user loads
    load: [sums]
    say: How do you round?
    expect: {contains: even}
  - name: given results
    say: Where is order 1?
    results:
      - {tool: lookup, error: The archive is closed.}
      - {tool: bash, result: Tuesday}
      - {tool: read_file, refused: Not for you.}
    expect: {contains: closed}
