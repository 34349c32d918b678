"""How far long work has got: a bar on a terminal, and elsewhere a line now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from cotscope.errors import note

_LOG_SECONDS = 30


@contextmanager
def progress(name: str, unit: str) -> Iterator[Callable[[int, int, str], None]]:
    """Gives a function to call with the work done, the work in all, and a remark such as what it has cost."""
    console, logged_at = Console(stderr=True), time.monotonic()
    columns = BarColumn(), TextColumn("{task.description}", markup=False), TimeRemainingColumn()
    with Progress(*columns, console=console, refresh_per_second=2, disable=not console.is_terminal) as bar:
        task = bar.add_task("")

        def show(done: int, total: int, remark: str) -> None:
            nonlocal logged_at
            line = f"{name}: {done:,} of {total:,} {unit}" + (f", {remark}" if remark else "")
            bar.update(task, completed=done, total=total, description=line)
            if not console.is_terminal and time.monotonic() - logged_at > _LOG_SECONDS:
                logged_at = time.monotonic()
                note(line)

        yield show
