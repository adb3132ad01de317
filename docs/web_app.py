"""An agent in a web app. Start it with: uvicorn web_app:app --app-dir docs"""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import Body, FastAPI, HTTPException
from fastapi.responses import HTMLResponse, StreamingResponse

from arcli import Agent, AgentFailed, ApprovalRequested, RunFailed, TextDelta, tool


@tool(confirm=True)
async def refund(order: int) -> str:
    """Pay an order back."""
    return f"Order {order} was refunded."


agent = Agent(prompt="You handle refunds.", tools=[refund])
app = FastAPI()
# The approvals that turns are waiting for, by a token that only their own browser has.
approvals: dict[str, ApprovalRequested] = {}


async def answer(message: str) -> AsyncIterator[str]:
    """One JSON object a line. Closing the stream cancels the turn."""
    token = secrets.token_urlsafe()
    try:
        with suppress(AgentFailed):  # Its `RunFailed` comes first.
            async with aclosing(agent.stream_async(message)) as events:
                async for event in events:
                    match event:
                        case TextDelta():
                            yield json.dumps({"text": event.text}) + "\n"
                        case ApprovalRequested():
                            event.defer()
                            approvals[token] = event
                            question = f"{event.title}\n{event.detail}"
                            yield json.dumps({"approval": token, "question": question}) + "\n"
                        case RunFailed():
                            yield json.dumps({"text": "Sorry, that failed."}) + "\n"
    finally:
        approvals.pop(token, None)


@app.post("/chat")
async def chat(message: Annotated[str, Body(embed=True)]) -> StreamingResponse:
    return StreamingResponse(answer(message), media_type="application/x-ndjson")


@app.post("/approvals/{token}")
async def approve(token: str, granted: Annotated[bool, Body(embed=True)]) -> None:
    if token not in approvals:
        raise HTTPException(404, "Nothing is waiting for this approval.")
    approvals.pop(token).answer(granted)


@app.get("/", response_class=HTMLResponse)
async def page() -> str:
    return """<!doctype html>
<form><input name="message" autofocus> <button>Send</button></form>
<pre></pre>
<script>
const post = (url, body) => fetch(url, {
  method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body),
});
document.querySelector("form").onsubmit = async (submit) => {
  submit.preventDefault();
  const response = await post("/chat", {message: submit.target.message.value});
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (unread + piece.value).split("\\n");
    unread = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.approval) post(`/approvals/${event.approval}`, {granted: confirm(event.question)});
      else document.querySelector("pre").append(event.text);
    }
  }
};
</script>"""
