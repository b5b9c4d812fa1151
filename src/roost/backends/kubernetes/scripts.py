"""What runs in a Pod besides the guests. The image need bring only a shell, its usual tools and Python."""

import shlex

from roost.backends import programs
from roost.backends.etc import METADATA
from roost.backends.mounting.layout import PATHS

NEEDS = "an image needs /bin/sh, coreutils or BusyBox, and python3 of 3.9 or later with its standard library"
VOLUME = "/mnt/roost"
"""Where the container that prepares the Pod's volume has it."""

_PULSE = f"{METADATA}/pulse"


def _python(program: str, *arguments: object) -> str:
    command = shlex.join(["python3", "-I", "-S", "-X", "utf8", "-c", program, *map(str, arguments)])
    return f"PATH={programs.SYSTEM_PATH}:$PATH exec {command}"


def _empty(*folders: str) -> str:
    listed = " ".join(folders)
    return f"chmod -R u+rwX {listed}; find {listed} -mindepth 1 -delete"


# The top of a volume is root's. Git and restores want a workspace that is its user's own.
PREPARE = f"""set -e; umask 022; cd {VOLUME}
mkdir -p workspace home tmp var-tmp skills metadata/bin; chmod 755 *; chmod 1777 tmp var-tmp
: > metadata/pulse; : > metadata/ssh_config
echo "user:x:$(id -u):$(id -g)::{PATHS.home}:$(command -v bash || echo /bin/sh)" > metadata/passwd
echo "user:x:$(id -g):" > metadata/group
""" + _python("""
import ctypes, os, shutil, sys, tarfile
if sys.version_info < (3, 9):
    sys.exit("its Python is too old")
if not shutil.which("python") and not os.path.lexists("metadata/bin/python"):
    os.symlink(sys.executable, "metadata/bin/python")
for name in filter(os.path.exists, ["/etc/passwd", "/etc/group"]):
    with open(name, "rb") as theirs, open(name.replace("/etc", "metadata"), "ab") as ours:
        ours.writelines(line for line in theirs if not line.startswith(b"user:"))
""")


def first_process(timeout_s: int) -> str:
    """It ends its container once nobody has touched the pulse for this long.

    Commands cannot prevent that. The pulse is read-only for them, this cannot be traced, and the kernel
    shields PID 1 from every signal that it has no handler for.
    """
    program = f"""
import ctypes, os, signal, time
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
last, ends_at = None, 0
while True:
    pulse = os.stat("{_PULSE}").st_mtime_ns
    if pulse != last:
        last, ends_at = pulse, time.monotonic() + {timeout_s}
    if time.monotonic() > ends_at:
        break
    time.sleep(1)
"""
    return _python(program)


BEAT = f"echo > {_PULSE}"
TIDY = f"kill -KILL -1; chmod u+rwx {PATHS.workspace} {PATHS.home}; {_empty(PATHS.tmp, '/var/tmp')}; :"
"""Ends and removes what a sandbox has left."""

FURNISH = f"{BEAT}; {_empty(PATHS.skills)}; " + _python(f"""
import json
for name, text in json.loads(input()).items():
    with open("{METADATA}/" + name, "w") as file:
        file.write(text)
""")
"""Takes the metadata's files as a line of JSON."""

ASK_VERSIONS = f"PATH={METADATA}/bin:$PATH; {programs.ASK_VERSIONS}"


def look_around(patience_s: float | None) -> str:
    """Prints a `pod.Interior`. Unless `patience_s` is None, it waits that long for the network to be shut.

    A cluster accepts a NetworkPolicy whether or not anything enforces it, and some enforce it only a moment
    after the Pod has started. The API server's Service is the one address that any open Pod can reach.
    """
    program = f"""
import json, os, socket, sys, time
def is_open():
    api = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    try:
        socket.create_connection(api, timeout=1).close()
    except OSError:
        return False
    return True
shut, until = False, time.monotonic() + {patience_s or 0}
while not shut and time.monotonic() < until:
    shut = not is_open()
    time.sleep(0 if shut else 0.2)
env = {{**os.environ, "PATH": os.environ["IMAGE_PATH"]}}
for name in ["HOSTNAME", "IMAGE_PATH", "LC_CTYPE", "OLDPWD", "PWD", "SHLVL", "_"]:
    env.pop(name, None)
env = {{name: value for name, value in env.items() if not name.startswith("KUBERNETES_")}}
print(json.dumps(dict(shut=shut, env=env, python=sys.executable, uid=os.getuid(), gid=os.getgid())))
"""
    return f'export IMAGE_PATH="$PATH"; {_python(program)}'
