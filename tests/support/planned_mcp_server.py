"""A stdio MCP server without the SDK, which can break the protocol as real ones do.

Its argument is a JSON file. There, a method's name gives its result, or with a space and a cursor
that of a later page. `calls` says what each tool does, and `hello` is added to the handshake.
"""

import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

plan_file = Path(sys.argv[1])
plan = json.loads(plan_file.read_text())
answers = queue.Queue()
meeting = threading.Barrier(2)
lock = threading.Lock()


def send(**message):
    with lock:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call_tool(params):
    script = plan.get("calls", {}).get(params["name"], {})
    text = f"ran {params['name']} in {Path.cwd()} as {os.getenv('ACME_USER')}"
    token = params.get("_meta", {}).get("progressToken")
    if script.get("meets"):
        meeting.wait(20)
    for step in range(script.get("steps", 0)):
        time.sleep(0.1)
        progress = {"progress": step + 1, "total": script["steps"], "message": "Baking"}
        send(method="notifications/progress", params={"progressToken": token, **progress})
    if "asks" in script:
        send(id="question", method="elicitation/create", params=script["asks"])
        text = json.dumps(answers.get())
    if "unlocks" in script:
        plan["tools"] = script["unlocks"]
        send(method="notifications/tools/list_changed")
    time.sleep(script.get("sleeps", 0))
    return script.get("result", {"content": [{"type": "text", "text": text}]})


def result_of(method, params):
    if method == "initialize":
        time.sleep(plan.get("start_seconds", 0))
        capabilities = {kind: {} for kind in ("resources", "prompts") if f"{kind}/list" in plan}
        if "tools" in plan or "tools/list" in plan:
            capabilities["tools"] = {"listChanged": plan.get("changes", False)}
        hello = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "shop", "version": "1"}}
        return {**hello, "capabilities": capabilities, **plan.get("hello", {})}
    if method == "tools/call":
        return call_tool(params)
    if method == "tools/list" and "tools" in plan:
        return {"tools": plan["tools"]}
    if method == "prompts/get":
        text = f"{params['name']} {json.dumps(params['arguments'])}{plan.get('ending', '')}"
        return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}
    return plan.get(f"{method} {params.get('cursor') or params.get('uri') or ''}".strip())


def respond(request):
    result = result_of(request["method"], request.get("params") or {})
    if result is None:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})
    else:
        send(id=request["id"], result=result)


for line in sys.stdin:
    message = json.loads(line)
    if "method" not in message:
        answers.put(message.get("result", message.get("error")))
        continue
    with plan_file.with_suffix(".log").open("a") as log:
        print(message["method"], file=log)
    if "id" in message:
        threading.Thread(target=respond, args=(message,), daemon=True).start()
