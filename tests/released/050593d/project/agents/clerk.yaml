prompt: |
  You keep the books.
  $SKILLS
  Be brief.
skills: [sums]
tools:
  - read_file
  - list_files
  - search_files
  - {function: write_file, description: Keep a note.}
  - clerk_tools.py:lookup
  - {function: clerk_tools.py:refund, confirm: true}
allowed_commands: [echo, cat]
ask_commands: [date]
