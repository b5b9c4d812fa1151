"""How the display, the window manager and the browser are started. Each says a word once it is up."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple

from roost.desktop.prerequisites import Found
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.services import Service, open_service
from roost.schema.desktop import HEIGHT, WIDTH
from roost.schema.sandboxes import Paths

VNC_PORT, CDP_PORT = 61081, 61082
"""On the sandbox's loopback, beside the proxy's."""
DISPLAY = {"DISPLAY": ":1"}

_INHERITED = ("TZ", "LANG", "LANGUAGE", "SSL_CERT_FILE")
"""Of the workspace's variables. Its PATH, HOME or proxy are meant for its commands."""
_NOWHERE = "http://127.0.0.1:9"  # a port that Chromium refuses to dial
_XVNC = (
    *(
        f"-geometry {WIDTH}x{HEIGHT}",
        "-depth 24",
        "-AcceptSetDesktopSize=0",
        "-desktop Roost",
        "-nolisten tcp",
    ),
    *(f"-rfbport {VNC_PORT}", "-interface 127.0.0.1", "-SecurityTypes None", "-UseBlacklist=0"),
    *("-AlwaysShared", "-SendPrimary=0", "-noreset", "-s 0", "-displayfd 3"),
)
# With no task bar to bring a window back, there is no button to minimize one, and only one desktop.
_OPENBOX = """<openbox_config xmlns="http://openbox.org/3.4/rc">
<theme><titleLayout>LMC</titleLayout></theme><desktops><number>1</number></desktops></openbox_config>"""
_CHROMIUM = (
    # Its own sandbox needs namespaces, which Roost's does not hand out.
    *("--no-sandbox", "--test-type", "--disable-gpu", "--disable-dev-shm-usage", "--disable-breakpad"),
    *("--no-first-run", "--no-default-browser-check", "--hide-crash-restore-bubble", "--start-maximized"),
    *(f"--remote-debugging-port={CDP_PORT}", "--password-store=basic"),
    "--proxy-bypass-list=<-loopback>;localhost;*.localhost;127.0.0.1;0.0.0.0;[::1]",  # as for other programs
    "--restore-last-session",  # for the cookies that have no expiry; the tabs are removed beforehand
    # Left to itself it calls its maker, and each call is an event and a remark in some command's result.
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"),
    *("--disable-domain-reliability", "--disable-client-side-phishing-detection", "--disable-default-apps"),
    "--disable-features=Translate,OptimizationHints,AutofillServerCommunication,MediaRouter"
    ",NetworkTimeServiceQuerying,PreconnectToSearch,AimEnabled,AimServerEligibilityEnabled",
    *(
        f"--gaia-url={_NOWHERE}",
        f"--gcm-checkin-url={_NOWHERE}",
        f"--component-updater=url-source={_NOWHERE}",
    ),
)
_PREPARE = (Path(__file__).with_name("inside") / "profile.py").read_text("utf-8")
_DRIVE = (Path(__file__).with_name("inside") / "driver.js").read_text("utf-8")


class Program(NamedTuple):
    title: str
    command: str
    env: dict[str, str]

    def open(self, sandbox: Sandbox) -> AbstractAsyncContextManager[Service]:
        return open_service(sandbox, self.command, cwd="/", env=self.env, inherits=_INHERITED, pauses=True)


def display(found: Found) -> Program:
    command = 'rm -f /tmp/.X1-lock; exec "$PROGRAM" "$DISPLAY" $OPTIONS 3>&1'
    return _program("the display", command, PROGRAM=found.paths["Xvnc"], OPTIONS=" ".join(_XVNC))


def window_manager(found: Found) -> Program:
    command = (
        'echo "$SETTINGS" >/tmp/.openbox.xml && '
        'exec "$PROGRAM" --sm-disable --config-file /tmp/.openbox.xml --startup "echo up"'
    )
    return _program("the window manager", command, PROGRAM=found.paths["openbox"], SETTINGS=_OPENBOX)


def browser(found: Found, paths: Paths) -> Program:
    return _program(
        "the browser",
        'set -f; python3 -IS -c "$PREPARE" && '
        'exec "$PROGRAM" --user-data-dir="$PROFILE" --proxy-server="$http_proxy" $OPTIONS about:blank',
        PROGRAM=found.paths["chromium"],
        OPTIONS=" ".join(_CHROMIUM),
        PREPARE=_PREPARE,
        PROFILE=f"{paths.home}/.config/roost/browser",  # it then caches under ~/.cache, which is not kept
        DOWNLOADS=f"{paths.workspace}/Downloads",
    )


def driver(found: Found) -> Program:
    """Unlike the others, it speaks only when spoken to."""
    return _program(
        "the browser's driver",
        f'exec "$PLAYWRIGHT/node" -e "$SOURCE" {CDP_PORT}',
        PLAYWRIGHT=found.require_playwright(),
        SOURCE=_DRIVE,
        NODE_OPTIONS="",
        NODE_USE_ENV_PROXY="",
    )


def _program(title: str, command: str, **env: str) -> Program:
    return Program(title, f"# {title} of the desktop\n{command}", DISPLAY | env)
