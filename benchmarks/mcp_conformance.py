"""The official MCP conformance scenarios that need no fixtures, against `arcli serve mcp`.

npm install @modelcontextprotocol/conformance@0.1.16    (it needs Node 22)
PATH=node_modules/.bin:$PATH python benchmarks/mcp_conformance.py
"""

import shutil
import subprocess

from compare import configure
from serving import CONTENDERS, running
from timing import open_bench

SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)


def main() -> int:
    program = shutil.which("conformance")
    if program is None:
        raise SystemExit(__doc__)
    failures = 0
    with open_bench() as bench:
        configure(bench)
        bench.write("skills/tone/SKILL.md", "---\nname: tone\ndescription: Sets a tone.\n---\nGo.")
        with running(bench, CONTENDERS["mcp"]) as server:
            command = [program, "server", "--url", f"http://127.0.0.1:{server.port}/mcp"]
            for scenario in SCENARIOS:
                done = subprocess.run(
                    [*command, "--scenario", scenario], capture_output=True, text=True
                )
                lines = [line for line in done.stdout.splitlines() if line.startswith("Passed")]
                print(f"{scenario}: {''.join(lines)}", flush=True)
                if done.returncode:
                    failures += 1
                    print(done.stdout, done.stderr)
    return failures


if __name__ == "__main__":
    raise SystemExit(main())
