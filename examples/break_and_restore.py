"""Bring in a project, break it, go back, and keep the broken state in a fork."""

from pathlib import Path

import roost


def tests(workspace):
    return "pass" if workspace.sandbox.exec("python -B -m unittest").exit_code == 0 else "fail"


with roost.Client() as client:
    workspace = client.workspaces.create()
    workspace.sandbox.files.upload(Path(__file__).with_name("project"), ".")
    workspace.snapshots.create("green")
    print("At first the tests", tests(workspace))

    workspace.sandbox.exec("sed -i 's/sum(/max(/' prices.py")
    print("After the edit they", tests(workspace))
    for difference in workspace.diff("green"):
        print(difference.patch)

    restored = workspace.restore("green")
    print("After the restore they", tests(workspace))

    # A restore first saves what it replaces.
    fork = workspace.fork(snapshot=restored.safety_snapshot_id)
    print("In the fork they still", tests(fork))

    fork.delete()
    workspace.delete()
