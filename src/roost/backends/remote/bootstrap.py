"""Getting the guest to a machine that has only Python.

It comes through stdin at each launch, and is imported from memory. So it is always the worker's own version,
and nothing that a command does to the disk can change it.
"""

import importlib.util
import marshal
import shlex
import zlib
from functools import cache
from pathlib import Path

from roost import guest
from roost.backends.programs import SYSTEM_PATH

_FORMAT = 2  # of marshal, which every Python reads
_SIZE = 8

_LOADER = f"""
import marshal, os, sys, zlib
from _frozen_importlib_external import MAGIC_NUMBER
if sys.version_info < (3, 9):
    sys.exit("the guest needs Python 3.9 or later")
def read(size):
    data = b""
    while len(data) < size:
        data += os.read(0, size - len(data)) or sys.exit("the guest was cut short")
    return data
def part():
    return marshal.loads(zlib.decompress(read(int(read({_SIZE})))))
class Loader:
    magic, modules = part()
    def find_spec(self, name, *_):
        if name in self.modules:
            return type(os.__spec__)(name, self, is_package="." not in name)
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        source, code = self.modules[module.__name__]
        fits = self.magic == MAGIC_NUMBER
        exec(marshal.loads(code) if fits else compile(source, module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Loader())
from roost_guest.relay import serve
serve(**part())
"""

COMMAND = f"PATH={SYSTEM_PATH}:$PATH exec python3 -I -S -X utf8 -c {shlex.quote(_LOADER)}"
"""For a shell. The system comes first, since the rest of PATH may lead to what commands can write."""


def first_input(**order: object) -> bytes:
    """What COMMAND reads before it becomes a relay. `order` has the arguments of `relay.serve`."""
    return _guest() + _part(order)


@cache
def _guest() -> bytes:
    modules = {}
    for file in Path(guest.__file__).parent.glob("*.py"):
        name, source = f"roost_guest.{file.stem}".removesuffix(".__init__"), file.read_bytes()
        modules[name] = source, marshal.dumps(compile(source, name, "exec", dont_inherit=True))
    return _part((importlib.util.MAGIC_NUMBER, modules))


def _part(value: object) -> bytes:
    packed = zlib.compress(marshal.dumps(value, _FORMAT))  # type: ignore[arg-type]
    return b"%*d" % (_SIZE, len(packed)) + packed
