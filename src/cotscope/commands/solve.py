"""`cotscope solve`."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from cotscope.core.rows import Row, read_rows
from cotscope.core.values import to_json
from cotscope.errors import Interrupted, UserError, at, note
from cotscope.files import Layout, atomically, check_writable
from cotscope.models.faults import GaveUp
from cotscope.solver.background import solver_folder
from cotscope.solver.solution import Progress as SolverProgress
from cotscope.solver.solver import UNREAD, Solver
from cotscope.store.keys import key_of
from cotscope.store.opening import wait_for_lock
from cotscope.tasks.loading.data_files import input_and_start, input_columns
from cotscope.tasks.loading.inputs import fields_in

NO_ANSWERS = 3
_LOG_SECONDS = 30
# If no reply to this many rows can be read, the other rows are not asked.
_TRIAL_ROWS = 5
_NOT_ASKED = "not asked, since no reply to the first rows could be read"


class _Input(NamedTuple):
    """What one row asks."""

    elements: Any
    start: Any
    fields: dict[str, str] | None


def solve_file(recipe: Path, file: Path, out: Path, concurrency: int, **options: Any) -> int:
    """Gives the exit status. Every row is read before any call, and the output appears whole at the end."""
    if out.is_dir() or out.resolve() in (file.resolve(), recipe.resolve()):
        raise UserError(f"--out: {out} is a folder, or one of the files that are read. Name a new .jsonl file.")
    given = {name: value for name, value in options.items() if value is not None}
    with _alone(recipe, file, out), Solver.load(recipe, folder=out.parent, concurrency=concurrency, **given) as solver:
        with at(str(file)):
            rows = read_rows(file, input_columns(solver.task))
            inputs = [_input(solver, row) for row in rows]
        try:
            results = asyncio.run(_solve_all(solver, inputs, concurrency))
        except KeyboardInterrupt:
            note("Interrupted. Waiting for the calls in flight, which are paid for. Run again to go on from here.")
            return Interrupted.status
        with atomically(out) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="\n") as lines:
            lines.writelines(_line(row, *result) for row, result in zip(rows, results, strict=True))
        answered = sum(failure is None for _, failure in results)
        note(f"{answered:,} of {len(rows):,} rows have an answer, in {out}. Bought {_spending(solver)}.")
    if answered or not rows:
        return 0
    note(
        f"error: no row has an answer. In the first, {results[0][1]}. The replies are stored in "
        f"{solver_folder(out.parent)} and would be used again. To ask anew, put --out in another folder."
    )
    return NO_ANSWERS


@contextmanager
def _alone(recipe: Path, file: Path, out: Path) -> Iterator[None]:
    """The same command a second time waits, and then finds its replies stored."""
    with at("--out"):
        check_writable(out.parent)
    name = key_of([str(recipe.resolve()), str(file.resolve())])
    lock = wait_for_lock(Layout(out.parent), name, f"Another command is solving {file}; waiting for it to end.")
    try:
        yield
    finally:
        lock.release()


def _input(solver: Solver, row: Row) -> _Input:
    with at(row.place):
        elements, start = input_and_start(row, solver.task)
        fields = fields_in(row.values, solver.task)
        solver.check(elements, start, fields=fields)
    return _Input(elements, start, fields)


async def _solve_all(solver: Solver, inputs: list[_Input], concurrency: int) -> list[tuple[Any, str | None]]:
    results: list[tuple[Any, str | None]] = [(None, _NOT_ASKED)] * len(inputs)
    waiting: Iterator[tuple[int, _Input]] = enumerate(inputs)
    console, logged_at, trial_ended = Console(stderr=True), time.monotonic(), asyncio.Event()
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as bar:
        rows = bar.add_task("", total=len(inputs))

        def show(so_far: SolverProgress) -> None:
            nonlocal logged_at
            if so_far.elements > solver.chunk_size:
                # A chain has come past its first chunk.
                trial_ended.set()
            bar.update(rows, description=_spending(solver))
            if not console.is_terminal and time.monotonic() - logged_at > _LOG_SECONDS:
                logged_at = time.monotonic()
                note(f"{bar.tasks[0].completed:,.0f} of {len(inputs):,} rows, {_spending(solver)}")

        async def work(first: bool) -> None:
            """Only the first worker goes on before a reply has been read."""
            nonlocal waiting
            if not first:
                await trial_ended.wait()
            for index, given in waiting:
                try:
                    solution = await solver.asolve(given.elements, given.start, fields=given.fields, progress=show)
                    results[index] = solution.answer, solution.failure
                except GaveUp as error:
                    results[index] = None, f"a request keeps failing: {error}"
                bar.advance(rows)
                if not (results[index][1] or "").endswith(UNREAD):
                    trial_ended.set()
                elif index + 1 == _TRIAL_ROWS and not trial_ended.is_set():
                    waiting = iter(())
                    break
            trial_ended.set()

        await asyncio.gather(*(work(first=number == 0) for number in range(min(len(inputs), 2 * concurrency))))
    return results


def _spending(solver: Solver) -> str:
    calls, cost = solver.spent
    return f"{calls:,} calls" + (f" for ${cost:,.4f}" if cost else "")


def _line(row: Row, answer: Any, failure: str | None) -> str:
    """The row's own columns stay. Those that are called as ours are get `_given` after their names."""
    fields = {}
    for name, value in row.values.items():
        suffix = "_given" if name in ("answer", "failure") else ""
        fields[row.names[name] + suffix] = _plain(value)
    return to_json(fields | {"answer": answer, "failure": failure}) + "\n"


def _plain(value: Any) -> Any:
    """Parquet has dates and bytes, and JSON no NaN."""
    try:
        return None if to_json(value) == "NaN" else value
    except TypeError:
        return str(value)
