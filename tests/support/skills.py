"""Skills, as files by path."""

import io
import zipfile

SCRIPT = '#!/bin/sh\necho "hello $(cat "$(dirname "$0")/../whom")"\n'


def skill(name, description="Greets someone", *, at="", whom="world"):
    return {
        f"{at}SKILL.md": f"---\nname: {name}\ndescription: {description}\n---\nRun scripts/greet.\n",
        f"{at}scripts/greet": SCRIPT,
        f"{at}whom": whom,
    }


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = (0o100000 | _mode(text)) << 16
            archive.writestr(member, text)
    return packed.getvalue()


def written(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
        (folder / path).chmod(_mode(text))
    return folder


def install(server, files):
    return server.call("POST", "/skills", content=zipped(files))


def declare(server, workspace, files):
    """Put them into the workspace."""
    server.call("POST", f"/workspaces/{workspace}/import", content=zipped(files))


def remove_all(server):
    for each in server.call("GET", "/skills")["items"]:
        server.call("DELETE", f"/skills/{each['name']}")


def _mode(text):
    return 0o755 if text.startswith("#!") else 0o644
