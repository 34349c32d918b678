"""`cotscope solve`."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import Any, NamedTuple, cast

from cotscope.commands.written import Written
from cotscope.errors import Interrupted, UserError, at, note
from cotscope.files import Layout, atomically, check_writable
from cotscope.kinds import kind_of
from cotscope.models.faults import GaveUp
from cotscope.models.refused_settings import RefusedSetting
from cotscope.models.spending import cap_in_words, default_cap
from cotscope.parsing.rows import Row, read_rows
from cotscope.parsing.values import to_json
from cotscope.progress import progress
from cotscope.protocols.loop import NOT_ASKED
from cotscope.solver.recipe_files import model_in, read_recipe
from cotscope.solver.solution import Progress as SolverProgress
from cotscope.solver.solver import Solver
from cotscope.solver.solving import FAILURES
from cotscope.store.keys import key_of
from cotscope.store.opening import wait_for_lock
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.loading.cells import element_in
from cotscope.tasks.loading.data_files import input_and_start, input_columns
from cotscope.tasks.loading.inputs import fields_in

NO_ANSWERS = 3
# If this many rows all fail at their first chunk, the other rows are not asked.
_TRIAL_ROWS = 5
_NOT_ASKED = FAILURES[NOT_ASKED]


class _Input(NamedTuple):
    """What one row asks."""

    elements: Any
    start: Any
    fields: dict[str, str] | None


def solve_file(recipe: Path, file: Path, out: Path, concurrency: int, overwrite: bool = False, **options: Any) -> int:
    """Gives the exit status. Every row is read before any call, and the output appears whole at the end."""
    if out.is_dir() or out.resolve() in (file.resolve(), recipe.resolve()):
        raise UserError(f"--out: {out} is a folder, or one of the files that are read. Name a new .jsonl file.")
    given = {name: value for name, value in options.items() if value is not None}
    cap = {"max_cost": given.pop("max_cost")} if "max_cost" in given else _default_cap(recipe, given)
    written = Written(out.parent, out, str(recipe.resolve()), str(file.resolve()))

    def check_out() -> None:
        if not (overwrite or written.may_replace):
            raise UserError(f"--out: {out} is not as this command wrote it. Name a new file, or add --overwrite.")

    check_out()
    with (
        _alone(recipe, file, out),
        Solver.load(recipe, folder=out.parent, concurrency=concurrency, **given, **cap) as solver,
    ):
        with at(str(file)):
            columns = input_columns(solver.task)
            if not file.is_file():
                raise UserError(
                    "there is no such file. Name a file of your own inputs, in JSON Lines or CSV, whose rows have "
                    f"{', '.join(map(json.dumps, columns))}."
                )
            rows = read_rows(file, columns)
            goes_together = kind_of(solver.task).solves_rows_together
            inputs = [] if goes_together else [_input(solver, row) for row in rows]
            elements = [_element(solver, row) for row in rows] if goes_together else []
        if cap and inf not in cap.values():
            note(f"This run will not {cap_in_words(cap)}. --max-cost changes that, and --max-cost inf lifts the cap.")
        try:
            results = (
                _solve_together(solver, elements) if elements else asyncio.run(_solve_all(solver, inputs, concurrency))
            )
        except KeyboardInterrupt:
            note("Interrupted. Waiting for the calls in flight, which are paid for. Run again to go on from here.")
            return Interrupted.status
        except RefusedSetting as error:
            raise error.worded(model="model").within(str(recipe)) from None
        with atomically(out) as scratch:
            with scratch.open("w", encoding="utf-8", errors="replace", newline="\n") as lines:
                lines.writelines(_line(row, *result) for row, result in zip(rows, results, strict=True))
            check_out()
            written.note(scratch)
        failures = [failure for _, failure in results if failure]
        note(
            f"{len(rows) - len(failures):,} of {len(rows):,} rows have an answer, in {out}. Bought {_spending(solver)}."
        )
    if len(failures) < len(rows):
        return 0
    first = next(failure for failure in failures if failure != _NOT_ASKED)
    note(f"error: no row has an answer. In the first that was asked, {first.removesuffix('.')}.")
    return NO_ANSWERS


def _default_cap(recipe: Path, options: dict[str, Any]) -> dict[str, Any]:
    with at(str(recipe)):
        file = read_recipe(recipe)
    model = model_in(file, recipe, options.get("base_url"), None, same_model=False)
    return default_cap(model, total=False)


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


def _element(solver: Solver, row: Row) -> str:
    with at(row.place):
        return element_in(row, cast(DataTask, solver.task).columns.values())


def _solve_together(solver: Solver, elements: list[str]) -> list[tuple[Any, str | None]]:
    """Where each row is an element, so that many go into one call."""
    with progress(solver.task.name, "rows") as show_progress:
        solution = solver.solve(
            elements, progress=lambda so_far: show_progress(so_far.elements, len(elements), _spending(solver))
        )
    return [(answer, solution.failures.get(index)) for index, answer in enumerate(solution.answer)]


async def _solve_all(solver: Solver, inputs: list[_Input], concurrency: int) -> list[tuple[Any, str | None]]:
    results: list[tuple[Any, str | None]] = [(None, _NOT_ASKED)] * len(inputs)
    waiting: Iterator[int] = iter(_trial_first(inputs))
    trial_ended, done = asyncio.Event(), 0
    with progress(solver.task.name, "rows") as show_progress:

        def show(so_far: SolverProgress) -> None:
            if so_far.elements > solver.chunk_size:
                # A chain has come past its first chunk.
                trial_ended.set()
            show_progress(done, len(inputs), _spending(solver))

        async def work(first: bool) -> None:
            """Only the first worker goes on before a chunk has been solved."""
            nonlocal waiting, done
            if not first:
                await trial_ended.wait()
            failed = 0
            for index in waiting:
                given, was_asked = inputs[index], True
                try:
                    solution = await solver.asolve(given.elements, given.start, fields=given.fields, progress=show)
                    results[index], was_asked = (solution.answer, solution.failure), bool(solution.calls)
                except GaveUp as error:
                    results[index] = None, f"a request keeps failing: {error}"
                done += 1
                show_progress(done, len(inputs), _spending(solver))
                failure = results[index][1]
                failed += bool(failure and was_asked)
                if not failure:
                    trial_ended.set()
                elif failed == _TRIAL_ROWS and not trial_ended.is_set():
                    waiting = iter(())
                    break
            trial_ended.set()

        await asyncio.gather(*(work(first=number == 0) for number in range(min(len(inputs), 2 * concurrency))))
    return results


def _trial_first(inputs: list[_Input]) -> list[int]:
    """The order of the rows. The trial takes in the shortest, since a file may open with its hardest."""
    shortest = min(range(len(inputs)), key=lambda index: len(str(inputs[index].elements)))
    return list(dict.fromkeys([*range(min(len(inputs), _TRIAL_ROWS - 1)), shortest, *range(len(inputs))]))


def _spending(solver: Solver) -> str:
    calls, cost = solver.spent
    return f"{calls:,} calls" + (f" for ${cost:,.4f}" if cost else "")


def _line(row: Row, answer: Any, failure: str | None) -> str:
    """The row's own columns stay. Those that are called as ours are get `_given` after their names."""
    fields = {}
    for name, value in row.values.items():
        suffix = ""
        while name in ("answer", "failure") and (not suffix or name + suffix in row.values):
            suffix += "_given"
        fields[(row.names[name] or name) + suffix] = _plain(value)
    return to_json(fields | {"answer": answer, "failure": failure}) + "\n"


def _plain(value: Any) -> Any:
    """Parquet has dates and bytes, and JSON no NaN."""
    try:
        return None if to_json(value) == "NaN" else value
    except TypeError:
        return str(value)
