name: math
description: Does exact arithmetic with bc.
prompt: |
  You answer arithmetic questions. Never calculate in your head: load the skill and follow it.
  $SKILLS
skills: [math-calculator]
allowed_commands: [echo, bc]
