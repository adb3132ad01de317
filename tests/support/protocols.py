"""One reply, as each provider's API would stream it from the scripted server."""

import json
from dataclasses import dataclass

from tests.support.model_server import Response, chunk, ending


@dataclass
class Turn:
    """What the model says. `calls` are `(name, arguments)`; `limited` stops at the token limit."""

    words: tuple = ()
    calls: tuple = ()
    thought: str = ""
    limited: bool = False


@dataclass
class Stream:
    body: list
    end: list
    error: list

    def whole(self):
        return Response([*self.body, *self.end])


def openai(turn):
    body = [chunk(reasoning_content=turn.thought)] if turn.thought else []
    body += [chunk(content=word) for word in turn.words]
    for index, (name, arguments) in enumerate(turn.calls):
        text = json.dumps(arguments)
        start = {"id": f"call_{index}", "type": "function"}
        for head, function in (
            (start, {"name": name, "arguments": text[:3]}),
            ({}, {"arguments": text[3:]}),
        ):
            body.append(chunk(tool_calls=[{"index": index, **head, "function": function}]))
    finish = "length" if turn.limited else "tool_calls" if turn.calls else "stop"
    return Stream(body, ending(finish), [{"error": {"message": "The GPU fell over."}}])


def ollama(turn):
    def line(message=None, **fields):
        message = {"role": "assistant", "content": "", **(message or {})}
        return json.dumps({"message": message, "done": False, **fields}).encode() + b"\n"

    body = [line({"thinking": turn.thought})] if turn.thought else []
    body += [line({"content": word}) for word in turn.words]
    for name, arguments in turn.calls:
        function = {"index": 0, "name": name, "arguments": arguments}
        body.append(line({"tool_calls": [{"function": function}]}))
    reason = "length" if turn.limited else "stop"
    end = line(done=True, done_reason=reason, prompt_eval_count=10, eval_count=5)
    return Stream(body, [end], [b'{"error": "The GPU fell over."}\n'])


def _event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def anthropic(turn):
    blocks = []
    if turn.thought:
        deltas = [{"type": "thinking_delta", "thinking": each} for each in turn.thought]
        deltas.append({"type": "signature_delta", "signature": "c2lnbmVk"})
        blocks.append(({"type": "thinking", "thinking": ""}, deltas))
    if turn.words:
        deltas = [{"type": "text_delta", "text": word} for word in turn.words]
        blocks.append(({"type": "text", "text": ""}, deltas))
    for index, (name, arguments) in enumerate(turn.calls):
        text = json.dumps(arguments)
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in (text[:3], text[3:])]
        start = {"type": "tool_use", "id": f"toolu_{index}", "name": name, "input": {}}
        blocks.append((start, deltas))
    usage = {"input_tokens": 10, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
    body = [_event("message_start", message={**message, "model": "m", "usage": usage})]
    for index, (start, deltas) in enumerate(blocks):
        body.append(_event("content_block_start", index=index, content_block=start))
        body += [_event("content_block_delta", index=index, delta=delta) for delta in deltas]
        body.append(_event("content_block_stop", index=index))
    reason = "max_tokens" if turn.limited else "tool_use" if turn.calls else "end_turn"
    last = _event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": 5})
    error = _event("error", error={"type": "api_error", "message": "The GPU fell over."})
    return Stream(body, [last, _event("message_stop")], [error])


def gemini(turn):
    def candidate(*parts, **fields):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **fields}]}

    body = [candidate({"text": turn.thought, "thought": True})] if turn.thought else []
    body += [candidate({"text": word}) for word in turn.words]
    for index, (name, arguments) in enumerate(turn.calls):
        signed = {"thoughtSignature": "c2lnbmVk"} if turn.thought and not index else {}
        body.append(candidate({"functionCall": {"name": name, "args": arguments}, **signed}))
    last = candidate({"text": ""}, finishReason="MAX_TOKENS" if turn.limited else "STOP")
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15}
    error = {"error": {"code": 500, "message": "The GPU fell over.", "status": "INTERNAL"}}
    return Stream(body, [{**last, "usageMetadata": usage}], [error])


def responses(turn):
    def response(status, **fields):
        common = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m"}
        return {**common, "status": status, "output": [], **fields}

    body, output = [_event("response.created", response=response("in_progress"))], []
    if turn.thought:
        summary = [{"type": "summary_text", "text": turn.thought}]
        item = {"type": "reasoning", "id": "rs_1", "summary": summary}
        output.append({**item, "encrypted_content": "c2lnbmVk"})
        place = {"item_id": "rs_1", "output_index": 0, "summary_index": 0}
        body.append(_event("response.reasoning_summary_text.delta", delta=turn.thought, **place))
        body.append(_event("response.output_item.done", item=output[0], output_index=0))
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    body += [_event("response.output_text.delta", delta=word, **place) for word in turn.words]
    for index, (name, arguments) in enumerate(turn.calls, 1):
        item = {"type": "function_call", "id": f"fc_{index}", "call_id": f"call_{index}"}
        item |= {"name": name, "arguments": json.dumps(arguments)}
        output.append(item)
        place = {"item_id": item["id"], "output_index": index}
        body += [
            _event("response.output_item.added", item={**item, "arguments": ""}, **place),
            _event("response.function_call_arguments.delta", delta=item["arguments"], **place),
            _event("response.output_item.done", item=item, **place),
        ]
    status = "incomplete" if turn.limited else "completed"
    details = {"incomplete_details": {"reason": "max_output_tokens"}} if turn.limited else {}
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    last = response(status, output=output, usage=usage, **details)
    error = {"code": "server_error", "message": "The GPU fell over."}
    failed = _event("response.failed", response=response("failed", error=error))
    return Stream(body, [_event(f"response.{status}", response=last)], [failed])
