agent: release-notes
inputs: {product: Acme}
cases:
  - name: Commits become release notes
    say: |
      Write release notes for these commits:
      a1b2c3d Add export to CSV
      d4e5f6a Fix the crash on empty files
    expect: {skills: [release-notes], no_skills: [announcement], contains: CSV}
