"""A stage lives no longer than the command that started it, however that one ends."""

import os
import signal
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from cotscope.errors import Interrupted

COMMAND = "COTSCOPE_COMMAND"
"""The variable in which a cotscope command tells its stages its process id."""
_IN_A_STAGE = "DVC_STAGE"
_LOOK_SECONDS = 0.05


@contextmanager
def ending_with_command() -> Iterator[None]:
    """When the command is gone, the stage is told as if by `kill`."""
    if _IN_A_STAGE not in os.environ or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        command = _command()
    except psutil.NoSuchProcess:
        raise _ended() from None
    done = threading.Event()

    def watch() -> None:
        while is_alive(command):
            if done.wait(_LOOK_SECONDS):
                return
        interrupt_main(signal.SIGTERM)

    def end(*_: object) -> None:
        raise _ended()

    previous = signal.signal(signal.SIGTERM, end)
    try:
        threading.Thread(target=watch, daemon=True).start()
        yield
    finally:
        done.set()
        signal.signal(signal.SIGTERM, previous)


def _command() -> psutil.Process:
    """cotscope's own command, or else DVC: the nearest ancestor that is no part of a stage, as its shell is."""
    if COMMAND in os.environ:
        return psutil.Process(int(os.environ[COMMAND]))
    ancestor = psutil.Process()
    with suppress(psutil.AccessDenied):
        while _IN_A_STAGE in ancestor.environ() and ancestor.parent():
            ancestor = ancestor.parent()
    return ancestor


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _ended() -> Interrupted:
    return Interrupted("the command was ended. Every reply is stored; run it again to go on.")
