"""A program of its own: `roost`, in whose guests one function returns late, as on a machine that is busy.

LATE names the function, such as `tracker.readable`, and UNTIL the Python condition for its return,
which may use its `result` and the time that the wait `began`.
"""

import os

from roost.backends.child import guest_command
from roost.backends.jails import backend
from roost.cli.main import main

PRELUDE = """
import os, sys, time
sys.path.append(sys.argv[1])
import roost_guest.{module}
def late(*arguments, prompt=roost_guest.{function}):
    result, began = prompt(*arguments), time.monotonic()
    while not ({until}):
        time.sleep(0.01)
    return result
roost_guest.{function} = late
"""


def dawdling_command(python, toolkit):
    *interpreter, start, folder = guest_command(python, toolkit)
    function, until = os.environ["LATE"], os.environ["UNTIL"]
    prelude = PRELUDE.format(module=function.partition(".")[0], function=function, until=until)
    return [*interpreter, prelude + start, folder]


if __name__ == "__main__":
    backend.guest_command = dawdling_command
    main()
