"""Parts of made-up CDI specs."""

ZERO = {"path": "/dev/made-up/zero0", "hostPath": "/dev/zero"}
READ_ZERO = "head -c 2 /dev/made-up/zero0 | od -An -tx1"


def bind(source, path, *options):
    return {"hostPath": str(source), "containerPath": str(path), "options": ["bind", *options]}


def nvidia_hook(*words):
    return {
        "hookName": "createContainer",
        "path": "/usr/bin/nvidia-cdi-hook",
        "args": ["nvidia-cdi-hook", *words],
    }
