"""The system calls that a sandbox may not make, as a classic BPF program.

Without capabilities most dangerous calls fail anyway. What is listed here is the kernel surface that an
unprivileged process can still reach and that ordinary work does not need, above all user namespaces, which
would hand back capabilities over much of the kernel. A sandbox with the setting `root` may make those, but no
namespace of another kind: it is by owning one that such capabilities reach mounts, netfilter and the like.
"""

import errno
import os
import socket
import stat
import struct
from dataclasses import dataclass
from functools import cache

from roost.backends.mounting.layout import Layout

# Each machine's AUDIT_ARCH, and its column in _NUMBERS.
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

_NUMBERS: dict[str, tuple[int, int | None]] = {
    "acct": (163, 89),
    "add_key": (248, 217),
    "bpf": (321, 280),
    "chmod": (90, None),
    "chown": (92, None),
    "chroot": (161, 51),
    "clone": (56, 220),
    "clone3": (435, 435),
    "creat": (85, None),
    "delete_module": (176, 106),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "fchown": (93, 55),
    "fchownat": (260, 54),
    "finit_module": (313, 273),
    "fsconfig": (431, 431),
    "fsetxattr": (190, 7),
    "fsmount": (432, 432),
    "fsopen": (430, 430),
    "fspick": (433, 433),
    "init_module": (175, 105),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "kexec_file_load": (320, 294),
    "kexec_load": (246, 104),
    "keyctl": (250, 219),
    "lchown": (94, None),
    "lsetxattr": (189, 6),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "mount": (165, 40),
    "mount_setattr": (442, 442),
    "move_mount": (429, 429),
    "open": (2, None),
    "open_by_handle_at": (304, 265),
    "open_tree": (428, 428),
    "open_tree_attr": (467, 467),
    "openat": (257, 56),
    "openat2": (437, 437),
    "perf_event_open": (298, 241),
    "pivot_root": (155, 41),
    "quotactl": (179, 60),
    "reboot": (169, 142),
    "request_key": (249, 218),
    "setns": (308, 268),
    "setxattr": (188, 5),
    "setxattrat": (463, 463),
    "socket": (41, 198),
    "swapon": (167, 224),
    "syslog": (103, 116),
    "umount2": (166, 39),
    "unshare": (272, 97),
    "userfaultfd": (323, 282),
}

_LOAD, _EQUAL, _AT_LEAST, _ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_NUMBER_AT, _MACHINE_AT, _ARGUMENTS_AT = 0, 4, 16
_X32 = 0x40000000
_CLONE_NEWUSER, _TIOCSTI, _TIOCLINUX, _AF_NETLINK, _TMPFILE_BIT = 0x10000000, 0x5412, 0x541C, 16, 0o20000000
_CLONE_NEW_OTHERS = 0x6E020080  # net, pid, ipc, uts, cgroup, mount and time


@dataclass(frozen=True)
class _Test:
    argument: int
    jump: int
    value: int
    expected: bool = True


@dataclass(frozen=True)
class _Rule:
    """Fail `call` when all of `tests` hold."""

    call: str
    error: int = errno.EPERM
    tests: tuple[_Test, ...] = ()


_NEVER = (
    *("mount", "umount2", "pivot_root", "chroot", "setns", "open_by_handle_at"),
    *(
        "open_tree",
        "open_tree_attr",
        "move_mount",
        "fsopen",
        "fsconfig",
        "fsmount",
        "fspick",
        "mount_setattr",
    ),
    *("keyctl", "add_key", "request_key", "bpf", "perf_event_open", "userfaultfd", "syslog"),
    *("kexec_load", "kexec_file_load", "init_module", "finit_module", "delete_module"),
    *("acct", "quotactl", "swapon", "reboot"),
)
# A filter cannot see what these are asked to do. Told that they do not exist, programs use the older calls.
_OPAQUE = ("clone3", "io_uring_setup", "io_uring_enter", "io_uring_register")
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, _AF_NETLINK)

_ALWAYS = (
    *(_Rule(call) for call in _NEVER),
    *(_Rule(call, errno.ENOSYS) for call in _OPAQUE),
    *(_Rule("ioctl", tests=(_Test(1, _EQUAL, request),)) for request in (_TIOCSTI, _TIOCLINUX)),
    # Network namespaces do not confine every family: vsock reaches the hypervisor.
    _Rule("socket", errno.EAFNOSUPPORT, tuple(_Test(0, _EQUAL, family, False) for family in _FAMILIES)),
)


# File capabilities are an attribute, and a filter cannot read an attribute's name.
_NO_ATTRIBUTES = tuple(
    _Rule(call, errno.EOPNOTSUPP) for call in ("setxattr", "lsetxattr", "fsetxattr", "setxattrat")
)


def _against_namespaces(*, root: bool) -> list[_Rule]:
    every = _CLONE_NEWUSER | _CLONE_NEW_OTHERS
    refused = {"clone": every, "unshare": _CLONE_NEW_OTHERS if root else every}
    return [_Rule(call, tests=(_Test(0, _ANY_BIT, flags),)) for call, flags in refused.items()]


def _against_modes(bits: int) -> list[_Rule]:
    mode_at = {"chmod": 1, "fchmod": 1, "fchmodat": 2, "fchmodat2": 2, "creat": 1, "mknod": 1, "mknodat": 2}
    rules = [_Rule(call, tests=(_Test(place, _ANY_BIT, bits),)) for call, place in mode_at.items()]
    for call, flags_at in (("open", 1), ("openat", 2)):
        creating = _Test(flags_at, _ANY_BIT, os.O_CREAT | _TMPFILE_BIT)
        rules.append(_Rule(call, tests=(creating, _Test(flags_at + 1, _ANY_BIT, bits))))
    return [*rules, _Rule("openat2", errno.ENOSYS)]


def for_layout(machine: str, layout: Layout, *, root: bool) -> bytes:
    shared = [*layout.shared, *(bind for bind in layout.of_devices if bind.writable)]
    volumes = {mount.path for mount in layout.mounts if mount.kind == "volume"}
    return program(
        machine,
        root=root,
        no_setuid=bool(shared),
        no_setgid=any(bind.source.stat().st_gid == 0 for bind in shared),  # else groups' projects rely on it
        # Through an id-mapped mount, capabilities that root gave a file would hold on the host.
        no_setcap=root and any(bind.path not in volumes for bind in shared),
    )


@cache
def program(
    machine: str,
    *,
    root: bool = False,
    no_setuid: bool = False,
    no_setgid: bool = False,
    no_setcap: bool = False,
) -> bytes:
    """The filter. A set-id file is harmless in the sandbox, but in a host folder any user could run it."""
    bits = stat.S_ISUID * no_setuid | stat.S_ISGID * no_setgid
    rules = [*_ALWAYS, *_against_namespaces(root=root), *(_against_modes(bits) if bits else ())]
    return _assemble(machine, [*rules, *(_NO_ATTRIBUTES if no_setcap else ())])


@cache
def ignoring_owners(machine: str) -> bytes:
    """A filter for root, whose namespace has no other owner to give a file to: `chown` succeeds, idly."""
    return _assemble(machine, [_Rule(call, 0) for call in ("chown", "lchown", "fchown", "fchownat")])


def _assemble(machine: str, rules: list[_Rule]) -> bytes:
    audit_arch, column = MACHINES[machine]
    code = [
        (_LOAD, 0, 0, _MACHINE_AT),
        (_EQUAL, 1, 0, audit_arch),
        (_RETURN, 0, 0, _ERRNO | errno.ENOSYS),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_AT_LEAST, 0, 1, _X32),
        (_RETURN, 0, 0, _ERRNO | errno.ENOSYS),
    ]
    for rule in rules:
        if (number := _NUMBERS[rule.call][column]) is not None:
            code += _compile(rule, number)
    code.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in code)


def _compile(rule: _Rule, number: int) -> list[tuple[int, int, int, int]]:
    """Instructions that return the error or fall through, with the call's number loaded again."""
    body = [(_RETURN, 0, 0, _ERRNO | rule.error)]
    for test in reversed(rule.tests):
        jumps = (0, len(body)) if test.expected else (len(body), 0)
        body = [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * test.argument), (test.jump, *jumps, test.value), *body]
    if rule.tests:
        body.append((_LOAD, 0, 0, _NUMBER_AT))
    return [(_EQUAL, 0, len(body), number), *body]


def profile() -> dict[str, object]:
    """What no sandbox may do, as an OCI runtime takes it. It holds before the guest adds its filter."""
    rules = [*_ALWAYS, *_against_namespaces(root=True)]
    return {
        "defaultAction": "SCMP_ACT_ALLOW",
        "syscalls": [
            {"names": [rule.call], "action": "SCMP_ACT_ERRNO", "errnoRet": rule.error, "args": case}
            for rule in rules
            for case in _cases(rule.tests)
        ],
    }


def _cases(tests: tuple[_Test, ...]) -> list[list[dict[str, object]]]:
    """Tests of one argument, as alternatives: there a rule can compare it only once."""

    def case(how: str, value: int, masked: int = 0) -> list[dict[str, object]]:
        return [{"index": tests[0].argument, "op": f"SCMP_CMP_{how}", "value": value, "valueTwo": masked}]

    if not tests:
        return [[]]
    if not tests[0].expected:
        spared = {test.value for test in tests}
        return [case("GT", max(spared)), *(case("EQ", n) for n in range(max(spared)) if n not in spared)]
    [only] = tests
    if only.jump == _EQUAL:
        return [case("MASKED_EQ", 2**32 - 1, only.value)]
    return [case("MASKED_EQ", 1 << n, 1 << n) for n in range(32) if only.value >> n & 1]
