"""`cotscope solve`."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import Any

from cotscope.commands.written import Written
from cotscope.errors import Interrupted, UserError, at, note
from cotscope.files import Layout, atomically, check_writable
from cotscope.kinds import kind_of
from cotscope.kinds.base import Input, RowAnswer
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

NO_ANSWERS = 3
# If this many rows all fail at their first chunk, the other rows are not asked.
_TRIAL_ROWS = 5
_NOT_ASKED = FAILURES[NOT_ASKED]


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
            kind = kind_of(solver.task)
            columns = kind.input_columns()
            if not file.is_file():
                raise UserError(
                    "there is no such file. Name a file of your own inputs, in JSON Lines or CSV, whose rows have "
                    f"{', '.join(map(json.dumps, columns))}."
                )
            rows = read_rows(file, columns)
            inputs = []
            for row, one in kind.inputs_in(rows):
                with at(row.place):
                    solver.check(one.elements, one.start, fields=one.fields)
                inputs.append(one)
        if cap and inf not in cap.values():
            note(f"This run will not {cap_in_words(cap)}. --max-cost changes that, and --max-cost inf lifts the cap.")
        try:
            results = asyncio.run(_solve_all(solver, inputs, concurrency))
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


async def _solve_all(solver: Solver, inputs: list[Input], concurrency: int) -> list[RowAnswer]:
    results: list[list[RowAnswer]] = [[(None, _NOT_ASKED)]] * len(inputs)
    waiting: Iterator[int] = iter(_trial_first(inputs))
    kind, rows = kind_of(solver.task), sum(given.rows for given in inputs)
    trial_ended, done = asyncio.Event(), 0
    with progress(solver.task.name, "rows") as show_progress:

        def show(so_far: SolverProgress) -> None:
            if so_far.elements > solver.chunk_size:
                # A chain has come past its first chunk.
                trial_ended.set()
            # Where there are more rows than inputs, the rows are an input's elements.
            show_progress(so_far.elements if rows > len(inputs) else done, rows, _spending(solver))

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
                    failure, was_asked = solution.failure, bool(solution.calls)
                    results[index] = kind.answers_by_row(solution.answer, failure, solution.failures)
                except GaveUp as error:
                    failure = f"a request keeps failing: {error}"
                    results[index] = [(None, failure)] * given.rows
                done += given.rows
                show_progress(done, rows, _spending(solver))
                failed += bool(failure and was_asked)
                if not failure:
                    trial_ended.set()
                elif failed == _TRIAL_ROWS and not trial_ended.is_set():
                    waiting = iter(())
                    break
            trial_ended.set()

        await asyncio.gather(*(work(first=number == 0) for number in range(min(len(inputs), 2 * concurrency))))
    return [answer for of_one in results for answer in of_one]


def _trial_first(inputs: list[Input]) -> list[int]:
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
