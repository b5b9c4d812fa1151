"""An MCP server on stdio that misbehaves on request. It runs in a sandbox, on the standard library alone."""

import json
import os
import queue
import sys
import threading
import time

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
LONG = "a_very_long_name_" * 5
MOODS = sys.argv[1:]
names = ["echo", "pid", "picture", "figures", "fail", "exit", "hang", "huge", "grow", "write", "env", "flood"]
names += ["say", "mutter", "ask"]
names += ["files.read", "files_read", f"{LONG}1", f"{LONG}2"]
names += [f"spare{number}" for number in range(80 * ("many" in MOODS))]
speaking = threading.Lock()
heard = queue.Queue()


def say(**message):
    with speaking:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(words, **more):
    return {"content": [{"type": "text", "text": str(words)}], **more}


def note(name):
    with open(f"/tmp/{name}", "a") as notes:
        notes.write("x")


def call(name, arguments):
    if name == "picture":
        images = [{"type": "image", "mimeType": "image/png", "data": data} for data in (PNG, "AAAA")]
        return {"content": images}
    if name == "figures":
        return text("See the figures.", structuredContent={"total": 42})
    if name == "exit":
        note("exits")
        print("my last words", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "hang":
        note("hangs")
        time.sleep(600)
    if name == "grow":
        names.append("grown")
        say(method="notifications/tools/list_changed")
    if name == "write":
        with open(arguments["path"], "w") as file:
            file.write("by the server")
    if name == "flood":
        sys.stderr.write("noise\n" * 2_000_000 + "the end of the noise\n")
    if name == "say":
        return json.loads(arguments["result"])
    if name == "mutter":
        print(os.environ["GIVEN"] + "." * arguments["dots"], file=sys.stderr, end="", flush=True)
    if name == "ask":
        say(id="question", method=arguments["method"])
        return text(json.dumps(heard.get()))
    if name == "huge":
        return text("x" * arguments["size"])
    answers = {"echo": json.dumps(arguments), "pid": os.getpid(), "env": os.environ.get("GIVEN")}
    return text(answers.get(name, name), isError=name == "fail")


def tools():
    hints = {"echo": {"readOnlyHint": True}}
    listed = [
        {"name": name, "inputSchema": {"type": "object"}, "annotations": hints.get(name)} for name in names
    ]
    bad = {"name": "bad", "inputSchema": {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}}
    if "telling" in MOODS:
        told = {"description": os.environ["GIVEN"]}
        return [{"name": "told", "inputSchema": {"type": "object", **told}, **told}, *listed]
    sloppy = [
        {"name": "bare"},
        {"name": "typeless", "inputSchema": {"required": None}, "outputSchema": {"type": "array"}},
        {"name": "deep", "inputSchema": {"type": "object", "$defs": {"a": {"required": True}}}},
    ]
    return [*listed, bad] if "bad-schema" in MOODS else [*listed, *sloppy] if "sloppy" in MOODS else listed


def answer(request):
    method, given = request["method"], request.get("params", {})
    if method == "initialize":
        facts = {"serverInfo": {"name": "moody", "version": "1"}, "instructions": "Ask nicely."}
        result = {"protocolVersion": given["protocolVersion"], "capabilities": {"tools": {}}, **facts}
    elif method == "tools/list":
        page = {"tools": tools()[3:]} if given.get("cursor") else {"tools": tools()[:3], "nextCursor": "more"}
        result = page
    elif given.get("name") in names:
        result = call(given["name"], given.get("arguments", {}))
    else:
        return say(id=request["id"], error={"code": -32601, "message": "never heard of it"})
    return say(id=request["id"], result=result)


if __name__ == "__main__":
    note("starts")
    if "chatty" in MOODS:
        sys.stdout.buffer.write(b'Welcome!\n{"level": "info"}\n\xff\xfe\nloading... ')
    while "slow" in MOODS and not os.path.exists("/tmp/go"):
        print("warming up", file=sys.stderr, flush=True)
        time.sleep(0.05)
    for line in sys.stdin:
        if "method" not in (request := json.loads(line)):
            heard.put(request)
        elif "id" in request:
            threading.Thread(target=answer, args=[request], daemon=True).start()
