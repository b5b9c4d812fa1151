"""A program of its own: `stand_in.py SOCKET ARGUMENT...` has a nursery run `roost` in its place.

It starts hundreds of times, so it keeps to modules that load at once. An order is stdin, stdout and stderr,
then the arguments, the environment and the folder. The answers are the pid and the exit code.
"""

import _socket
import marshal
import os
import sys


def place_order(address, arguments, env, cwd, fds):
    """The line to the new process, which is killed if that closes."""
    order = marshal.dumps(([os.fspath(each) for each in arguments], dict(env), os.fspath(cwd)))
    line = _socket.socket(_socket.AF_UNIX)
    line.connect(address)
    rights = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
    line.sendmsg([len(order).to_bytes(4)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    line.sendall(order)
    return line


def read_number(line):
    if not (word := line.recv(4, _socket.MSG_WAITALL)):
        raise EOFError("the nursery has hung up")
    return int.from_bytes(word, signed=True)


if __name__ == "__main__":
    arguments = ["-m", "roost", *sys.argv[2:]]
    if any(name.startswith("PYTHON") for name in os.environ):  # only a new interpreter would heed it
        os.execv(sys.executable, [sys.executable, *arguments])
    line = place_order(sys.argv[1], arguments, os.environ, os.getcwd(), range(3))
    read_number(line)
    code = read_number(line)
    sys.exit(code if code >= 0 else 128 - code)
