"""codex_rpc.py METHOD PARAMS [METHOD PARAMS...]

Sends these requests to one `codex app-server` and prints the last result. Exits on an error response.
"""

import json
import subprocess
import sys

server = subprocess.Popen(["codex", "app-server"], text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def send(message):
    print(json.dumps(message), file=server.stdin, flush=True)


def call(method, params):
    send({"id": method, "method": method, "params": params})
    reply = next(m for m in map(json.loads, server.stdout) if m.get("id") == method)
    if "error" in reply:
        sys.exit(f"{method}: {reply['error']}")
    return reply["result"]


call("initialize", {"clientInfo": {"name": "test", "version": "0"}, "capabilities": {"experimentalApi": True}})
send({"method": "initialized"})
results = [call(method, json.loads(params)) for method, params in zip(sys.argv[1::2], sys.argv[2::2])]
print(json.dumps(results[-1]))
server.stdin.close()
server.wait()
