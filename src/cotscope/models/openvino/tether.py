"""Run the program that the arguments name, for only as long as the calling process lives.

The caller keeps this one's standard input open, which even a kill then closes.
"""

import os
import subprocess
import sys
from contextlib import suppress
from threading import Thread

import psutil


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()


if __name__ == "__main__":
    program = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    Thread(target=_end_with_input, daemon=True).start()
    status = program.wait()
    # As a shell tells a program that a signal ended.
    sys.exit(status if status >= 0 else 128 - status)
