"""A plugin without dependencies, which starts at once. It tells all that it is told, and fails on request.

An event about the file `hang` gets no answer the first time. One about `refuse` fails while it is `picky`.
With the greeting `hang`, every event is taken to be about that file.
"""

import json
import os
import sys
import threading
from pathlib import Path

CONFIG = json.loads(os.environ["PLUGIN_CONFIG"])
DATA = Path(os.environ["PLUGIN_DATA"])
JOURNAL = DATA / "journal"
lock = threading.Lock()


def note(workspace, what):
    with lock, JOURNAL.open("a") as journal:
        print(json.dumps([workspace["id"], what]), file=journal)


def on_event(workspace, event):
    what = "hang" if CONFIG["greeting"] == "hang" else os.path.basename(event.get("path", event["type"]))
    if what == "refuse" and CONFIG["picky"]:
        raise ValueError("not this one")
    if hangs := what == "hang" and not (marker := DATA / f"hung-{workspace['id']}").exists():
        marker.touch()  # before the note, on which a test kills it
    note(workspace, what)
    if hangs:
        threading.Event().wait()


def forget(workspace):
    note(workspace, "forgotten")


def tell(workspace, /, **arguments):
    if arguments.get("crash"):
        os._exit(1)
    with lock:
        journal = [json.loads(line) for line in JOURNAL.read_text().splitlines()]
    made = Path("made").read_text().strip()
    return {
        "workspace": workspace,
        "arguments": arguments,
        "config": CONFIG,
        "journal": journal,
        "made": made,
    }


TOOLS = {tool.__name__: tool for tool in (on_event, forget, tell)}


def result_of(method, params):
    if method == "initialize":
        about = {
            "protocolVersion": params["protocolVersion"],
            "serverInfo": {"name": "probe", "version": "1"},
        }
        return about | {"capabilities": {"tools": {}}}
    if method == "tools/list":
        return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    try:
        told = TOOLS[params["name"]](params["_meta"]["roost/workspace"], **params["arguments"])
    except ValueError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    return {"content": [], "structuredContent": told or {}}


def answer(request):
    result = result_of(request["method"], request.get("params"))
    with lock:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    JOURNAL.touch()
    print("configured with", CONFIG, file=sys.stderr, flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            threading.Thread(target=answer, args=[request], daemon=True).start()
