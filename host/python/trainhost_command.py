"""The `trainhost` command of a pip installation. It imports nothing that takes time."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these two, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = f"{__file__.rpartition(os.sep)[0]}/trainhost/bin/trainhost"
    os.execv(program, [program, *sys.argv[1:]])
