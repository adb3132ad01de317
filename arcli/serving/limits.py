"""What one server process takes on. docs/serving.md states the same figures."""

# Enough for 20 MiB of attachments in base64.
MAX_BODY_BYTES = 32 * 2**20
# Each has a thread and two sockets, and 1,024 open files is a usual limit for a process.
MAX_TURNS = 256
MAX_IDLE_CONVERSATIONS = 1_000
MAX_IDLE_CHARACTERS = 256 * 2**20
MAX_IDLE_SECONDS = 3_600
# How long a turn waits for a client to approve a call or answer a question.
MAX_ANSWER_SECONDS = 600
# Those of the revisions before 2026-07-28, which many clients never close.
MAX_MCP_SESSIONS = 10_000
MAX_TASKS_PER_CONTEXT = 100
