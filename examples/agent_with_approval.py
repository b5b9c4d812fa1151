"""Give the built-in agent a task, decide on its commands, and keep or undo the result."""

import sys
from pathlib import Path

import roost

TASK = " ".join(sys.argv[1:]) or "Add a function that applies a discount, with a test, and run the tests."
ASK_BEFORE_COMMANDS = {"approval": {"rules": [{"tool": "exec", "decision": "ask"}]}}

with roost.Client() as client:
    workspace = client.workspaces.create(settings=ASK_BEFORE_COMMANDS)
    workspace.sandbox.files.upload(Path(__file__).with_name("project"), ".")
    session = workspace.create_session()
    run = session.send(TASK)

    while (outcome := run.wait(or_approval=True)).status == "waiting_approval":
        for approval in client.approvals.list(session=session.id):
            if input(f"Run {approval.arguments['command']!r}? [y/n] ") == "y":
                client.approvals.approve(approval.id)
            else:
                client.approvals.deny(approval.id, reason="The user declined.")

    if outcome.error:
        workspace.delete()
        sys.exit(f"{outcome.error.message} ({outcome.error.hint})")

    print(outcome.output)
    changes = list(run.diff())
    for each in changes:
        print(each.change, each.path)
    if changes and input("Keep these changes? [y/n] ") != "y":
        workspace.undo(run.id)
    print("The files are in the workspace", workspace.id)
