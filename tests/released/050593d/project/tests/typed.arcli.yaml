agent: typed
cases:
  - name: a corrected answer
    say: one two
    expect: {skills: [counting], output: {words: 2}}
