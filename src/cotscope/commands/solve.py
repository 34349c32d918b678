"""`cotscope solve`."""

import asyncio
import time
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from cotscope.core.rows import Row, read_rows
from cotscope.core.values import to_json
from cotscope.errors import UserError, at, note
from cotscope.files import atomically
from cotscope.models.faults import GaveUp
from cotscope.solver.solver import Solver
from cotscope.tasks.loading.data_files import input_and_start, input_columns

_LOG_SECONDS = 30


def solve_file(recipe: Path, file: Path, out: Path, concurrency: int, **options: Any) -> None:
    """Every row is read before any call. The output appears whole, once the last row is solved."""
    if out.is_dir() or out.resolve() in (file.resolve(), recipe.resolve()):
        raise UserError(f"--out: {out} is a folder, or one of the files that are read. Name a new .jsonl file.")
    given = {name: value for name, value in options.items() if value is not None}
    with Solver.load(recipe, folder=out.parent, concurrency=concurrency, **given) as solver:
        with at(str(file)):
            rows = read_rows(file, input_columns(solver.task))
            inputs = [_input(solver, row) for row in rows]
        results = asyncio.run(_solve_all(solver, inputs, concurrency))
        with atomically(out) as scratch, scratch.open("w", encoding="utf-8", errors="replace", newline="\n") as lines:
            lines.writelines(_line(row, *result) for row, result in zip(rows, results, strict=True))
        failed = sum(failure is not None for _, failure in results)
        note(f"{len(rows) - failed:,} of {len(rows):,} rows have an answer, in {out}. Bought {_spending(solver)}.")


def _input(solver: Solver, row: Row) -> tuple[Any, Any]:
    with at(row.place):
        elements, start = input_and_start(row, solver.task)
        solver.check(elements, start)
    return elements, start


async def _solve_all(solver: Solver, inputs: list[tuple[Any, Any]], concurrency: int) -> list[tuple[Any, str | None]]:
    results: list[tuple[Any, str | None]] = [(None, None)] * len(inputs)
    waiting, console, logged_at = iter(enumerate(inputs)), Console(stderr=True), time.monotonic()
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console, transient=True) as bar:
        rows = bar.add_task("", total=len(inputs))

        def show(_: object) -> None:
            nonlocal logged_at
            bar.update(rows, description=_spending(solver))
            if not console.is_terminal and time.monotonic() - logged_at > _LOG_SECONDS:
                logged_at = time.monotonic()
                note(f"{bar.tasks[0].completed:,.0f} of {len(inputs):,} rows, {_spending(solver)}")

        async def work() -> None:
            for index, given in waiting:
                try:
                    solution = await solver.asolve(*given, progress=show)
                    results[index] = solution.answer, solution.failure
                except GaveUp as error:
                    results[index] = None, f"a request keeps failing: {error}"
                bar.advance(rows)

        await asyncio.gather(*(work() for _ in range(min(len(inputs), 2 * concurrency))))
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
