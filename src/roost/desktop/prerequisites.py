"""What a desktop is made of, as the sandbox finds it, and how to get what it lacks."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from roost.backends.playwright import LENT, OLDEST
from roost.errors import Unsupported
from roost.sandbox.sandbox import Sandbox
from roost.sandbox.scripts import run_script
from roost.schema.sandboxes import Check

_PROGRAMS = r"""
first() {
    name=$1; shift
    for each; do
        # Ubuntu's chromium-browser only says to install a snap.
        path=$(command -v "$each") && [ -x "$path" ] && ! head -c 4096 "$path" | grep -q /snap/bin/ &&
            echo "$name=$path" && return
    done
}
first Xvnc Xvnc Xtigervnc
first openbox openbox
# Debian's launcher needs files in /etc that a sandbox lacks.
first chromium /usr/lib/chromium/chromium chromium chromium-browser google-chrome
for each in xdotool xclip scrot; do first $each $each; done
true
"""
_PLAYWRIGHT = r"""
find='import importlib.util as u; print(u.find_spec("playwright").submodule_search_locations[0])'
[ -d "$LENT" ] && folder=$LENT || folder=$(python3 -c "$find" 2>/dev/null)/driver
[ -x "$folder/node" ] && echo "playwright=$folder" &&
    sed -n 's/^ *"version": *"\([0-9]*\.[0-9]*\).*/release=\1/p' "$folder/package/package.json" &&
    echo "complaint=$("$folder/node" --version 2>&1 >/dev/null | head -n 1)"
true
"""
_FONTS = r"""
for each in en zh-cn; do
    echo "$each=$(fc-list ":lang=$each" family 2>/dev/null | sort | sed "s/,.*//;q")"
done
"""


class _Need(NamedTuple):
    name: str
    packages: dict[str, str]
    """Debian's, by what the scripts look for."""
    lack: Literal["failed", "warning"]
    without: str


_NEEDS = (
    _Need("Xvnc", {"Xvnc": "tigervnc-standalone-server"}, "failed", "there is no screen"),
    _Need("window manager", {"openbox": "openbox"}, "failed", "no window gets the keyboard"),
    _Need("browser", {"chromium": "chromium"}, "failed", "the screen would be empty"),
    _Need("fonts", {"en": "fonts-dejavu-core"}, "warning", "pages will show no text"),
    _Need("Chinese fonts", {"zh-cn": "fonts-wqy-microhei"}, "warning", "Chinese will show as boxes"),
    _Need(
        "input and screenshots",
        {name: name for name in ("xdotool", "xclip", "scrot")},
        "warning",
        "the tool `computer` will not work",
    ),
)


@dataclass(frozen=True)
class Found:
    """Looking is quick, and is done anew for each use, so that what is installed meanwhile counts."""

    paths: dict[str, str]
    in_an_image: bool

    @classmethod
    async def programs(cls, sandbox: Sandbox) -> Self:
        return await cls._by(sandbox, _PROGRAMS)

    @classmethod
    async def playwright(cls, sandbox: Sandbox) -> Self:
        return await cls._by(sandbox, _PLAYWRIGHT)

    @classmethod
    async def everything(cls, sandbox: Sandbox) -> Self:
        return await cls._by(sandbox, _PROGRAMS + _PLAYWRIGHT + _FONTS)

    @classmethod
    async def _by(cls, sandbox: Sandbox, script: str) -> Self:
        said = (await run_script(sandbox, script, {"LENT": LENT})).decode(errors="replace")
        pairs = (line[:1000].partition("=") for line in said.splitlines())
        return cls({name: value for name, _, value in pairs if value}, sandbox.environment.image is not None)

    def checks(self, *, yet_to_be_lent: bool) -> list[Check]:
        promised = Check(
            name="toolkit", status="ok", detail="the server's Playwright, once the desktop is on"
        )
        return [promised if yet_to_be_lent else self._toolkit(), *map(self._check, _NEEDS)]

    def require_a_screen(self) -> None:
        self._require([each for each in _NEEDS if each.lack == "failed"], "the desktop cannot start")

    def require_input(self) -> None:
        self._require([each for each in _NEEDS if "xdotool" in each.packages], "the screen cannot be used")

    def require_playwright(self) -> str:
        """Its folder."""
        if (check := self._toolkit()).status != "ok":
            raise Unsupported(check.detail, hint=check.fix)
        return self.paths["playwright"]

    def _require(self, needs: list[_Need], failure: str) -> None:
        if missing := self._missing(*needs):
            raise Unsupported(f"{failure}: the sandbox has no {', '.join(missing)}", hint=self._fix(missing))

    def _check(self, need: _Need) -> Check:
        if missing := self._missing(need):
            return Check(
                name=need.name, status=need.lack, detail=f"not found: {need.without}", fix=self._fix(missing)
            )
        return Check(
            name=need.name, status="ok", detail=", ".join(self.paths[each] for each in need.packages)
        )

    def _missing(self, *needs: _Need) -> dict[str, str]:
        return {
            name: package
            for each in needs
            for name, package in each.packages.items()
            if name not in self.paths
        }

    def _fix(self, missing: dict[str, str]) -> str:
        command = f"`apt-get install {' '.join(missing.values())}`"
        if self.in_an_image:
            return f"add {command} to the image, or use the toolkit image, whose desktop variant has it all"
        return f"on the server's machine, run {command} or its like, and restart the server"

    def _toolkit(self) -> Check:
        release = self.paths.get("release", "") if "playwright" in self.paths else ""
        if complaint := self.paths.get("complaint"):
            detail = f"Playwright's Node does not run: {complaint}"
            return Check(name="toolkit", status="warning", detail=detail, fix=self._fix({"": "libatomic1"}))
        if tuple(int(each) for each in release.split(".") if each.isdecimal()) >= OLDEST:
            return Check(
                name="toolkit", status="ok", detail=f"Playwright {release} at {self.paths['playwright']}"
            )
        lack = f"Playwright {release} is too old" if release else "Playwright is not found"
        lasting = "to the image" if self.in_an_image else "beside the server, as the extra `roost[desktop]`"
        return Check(
            name="toolkit",
            status="warning",
            detail=f"{lack}: the tool `browser` will not work",
            fix=f"add it {lasting}; or run `pip install --upgrade playwright` in the sandbox",
        )
