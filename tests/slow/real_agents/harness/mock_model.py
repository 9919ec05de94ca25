"""Mock model server on 127.0.0.1: OpenAI Responses (Codex), Gemini, Chat Completions (OpenCode).

usage: mock_model.py PORT LOGFILE      (one JSON line per request: {"path":..., "body":...})

The newest user prompt scripts the reply. Directives run in order, one per request:
  [run: CMD]          call the agent's shell tool
  [write: PATH]       create a file (apply_patch / write_file / write)
  [code: JS]          Codex code mode (the `exec` tool of the newer models)
  [call: NAME JSON]   call any tool; NAME may be namespace.tool
then a final message, which is the text of [say: TEXT] if given.
"""

import base64
import json
import os
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DIRECTIVE = re.compile(r"\[(run|write|call|code): (.*?)\](?=\s|$|\")", re.DOTALL)


def generate_id(prefix):
    return prefix + os.urandom(12).hex()


def generate_blob():
    return base64.urlsafe_b64encode(os.urandom(72)).decode()


def format_sse(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


def select_directive(prompt, completed_count):
    steps = DIRECTIVE.findall(prompt)
    if completed_count < len(steps):
        return steps[completed_count]
    say_match = re.search(r"\[say: (.*?)\]", prompt)
    return "say", say_match.group(1) if say_match else "Done: " + prompt.split("[")[0].strip()[:60]


def generate_responses_events(body):
    prompt, completed_count = "", 0
    for item in body.get("input", []):
        if item.get("role") == "user" or item.get("type") == "agent_message":
            text = " ".join(c.get("text", "") for c in item["content"])
            if not text.startswith("<"):
                prompt, completed_count = text, 0
        elif item.get("type", "").endswith("call_output"):
            completed_count += 1
    kind, arg = select_directive(prompt, completed_count)
    items = [
        {
            "type": "reasoning",
            "id": generate_id("rs_"),
            "encrypted_content": "gAAAAA" + generate_blob(),
            "summary": [{"type": "summary_text", "text": f"Next step: {kind} {arg[:80]}"}],
        }
    ]
    call = {"type": "function_call", "id": generate_id("fc_"), "call_id": generate_id("call_")}
    if kind == "run":
        items.append({**call, "name": "exec_command", "arguments": json.dumps({"cmd": arg, "login": False})})
    elif kind == "write":
        items.append(
            {
                "type": "custom_tool_call",
                "id": generate_id("ctc_"),
                "call_id": generate_id("call_"),
                "name": "apply_patch",
                "input": f"*** Begin Patch\n*** Add File: {arg}\n+written to {arg}\n*** End Patch\n",
            }
        )
    elif kind == "code":
        items.append(
            {
                "type": "custom_tool_call",
                "id": generate_id("ctc_"),
                "call_id": generate_id("call_"),
                "name": "exec",
                "input": arg,
            }
        )
    elif kind == "call":
        name, args = arg.split(" ", 1)
        ns, _, name = name.rpartition(".")
        items.append({**call, "name": name, "arguments": args, **({"namespace": ns} if ns else {})})
    else:
        items.append(
            {
                "type": "message",
                "id": generate_id("msg_"),
                "role": "assistant",
                "content": [{"type": "output_text", "text": arg}],
            }
        )
    r = generate_id("resp_")
    yield {"type": "response.created", "response": {"id": r}}
    for item in items:
        yield {"type": "response.output_item.done", "item": item}
    yield {
        "type": "response.completed",
        "response": {"id": r, "usage": {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}},
    }


def generate_gemini_events(body):
    prompt, completed_count = "", 0
    for c in body.get("contents", []):
        for p in c.get("parts", []):
            if "functionResponse" in p:
                completed_count += 1
            elif c.get("role") == "user" and p.get("text") and not p["text"].startswith("<"):
                prompt, completed_count = p["text"], 0
    kind, arg = select_directive(prompt, completed_count)
    if kind == "run":
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": arg}}}
    elif kind == "write":
        part = {"functionCall": {"name": "write_file", "args": {"file_path": arg, "content": f"written to {arg}\n"}}}
    elif kind == "call":
        name, args = arg.split(" ", 1)
        part = {"functionCall": {"name": name, "args": json.loads(args)}}
    else:
        part = {"text": arg}
    part["thoughtSignature"] = base64.b64encode(os.urandom(48)).decode()
    yield {
        "candidates": [
            {
                "finishReason": "STOP",
                "content": {
                    "role": "model",
                    "parts": [{"thought": True, "text": f"**Planning** Next step: {kind} {arg[:80]}"}, part],
                },
            }
        ],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120},
    }


def generate_chat_events(body):
    prompt, completed_count = "", 0
    for m in body.get("messages", []):
        if m["role"] == "user":
            c = m["content"]
            prompt, completed_count = c if isinstance(c, str) else " ".join(p.get("text", "") for p in c), 0
        elif m["role"] == "tool":
            completed_count += 1
    kind, arg = select_directive(prompt, completed_count if body.get("tools") else 99)
    if kind == "say":
        delta, end = {"content": arg}, "stop"
    else:
        name, args = (
            ("bash", json.dumps({"command": arg, "description": "run"}))
            if kind == "run"
            else ("write", json.dumps({"filePath": arg, "content": f"written to {arg}\n"}))
            if kind == "write"
            else arg.split(" ", 1)
        )
        delta, end = (
            {
                "tool_calls": [
                    {
                        "index": 0,
                        "id": generate_id("call_"),
                        "type": "function",
                        "function": {"name": name, "arguments": args},
                    }
                ]
            },
            "tool_calls",
        )
    base = {"id": generate_id("chatcmpl-"), "object": "chat.completion.chunk", "model": body.get("model")}
    yield {**base, "choices": [{"index": 0, "delta": {"role": "assistant", "reasoning_content": f"Next step: {kind}"}}]}
    yield {**base, "choices": [{"index": 0, "delta": delta}]}
    yield {
        **base,
        "choices": [{"index": 0, "delta": {}, "finish_reason": end}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *a):
        pass

    def reply(self, code, content_type, text):
        data = text.encode()
        self.send_response(code)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        self.reply(404, "application/json", "{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"{}")
        with open(sys.argv[2], "a") as log:
            log.write(json.dumps({"path": self.path, "body": body}) + "\n")
        if self.path.endswith("/responses"):
            self.reply(200, "text/event-stream", format_sse(generate_responses_events(body)))
        elif ":streamGenerateContent" in self.path:
            self.reply(200, "text/event-stream", format_sse(generate_gemini_events(body)))
        elif ":generateContent" in self.path:
            self.reply(
                200,
                "application/json",
                json.dumps(
                    {
                        "candidates": [
                            {"finishReason": "STOP", "content": {"role": "model", "parts": [{"text": "Short summary"}]}}
                        ]
                    }
                ),
            )
        elif ":countTokens" in self.path:
            self.reply(200, "application/json", '{"totalTokens": 100}')
        elif self.path.endswith("/chat/completions"):
            self.reply(200, "text/event-stream", format_sse(generate_chat_events(body)) + "data: [DONE]\n\n")
        else:
            self.reply(404, "application/json", "{}")


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
