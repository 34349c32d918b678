"""Grade replies that were recorded elsewhere."""

import gzip
import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from cotscope.errors import UserError, at, note, unknown
from cotscope.files import write_text
from cotscope.grading.items import Graded
from cotscope.kinds import kind_of
from cotscope.messages import Message, user
from cotscope.parsing.rows import column_name
from cotscope.parsing.values import to_json
from cotscope.protocols.problem import Problem
from cotscope.replies import FAILURE_OF_FINISH, Reply, plain_finish, stored_tool_calls
from cotscope.scores import UNNAMED, ExperimentFacts, ModelFacts, StudyFacts
from cotscope.scoring.logs.agreement import Verdicts
from cotscope.scoring.logs.formats import read_log
from cotscope.scoring.logs.logged import Logged
from cotscope.scoring.logs.tasks import RecordedTasks
from cotscope.scoring.views import ALL_VIEWS, item_view
from cotscope.scoring.writer import ScoreWriter, about_task
from cotscope.study.grid import Cell
from cotscope.tasks import Item, Task
from cotscope.tasks.answer_format import AnswerFormat
from cotscope.tasks.items import name_items
from cotscope.tasks.loading.inputs import read_value
from cotscope.tasks.prompts.prompter import Prompter

EXPERIMENT, _TARGET = "recorded", 0.95
# Beyond this many lengths, a task's replies are grouped into ranges of them.
_MOST_LENGTHS, _RANGES = 10, 5
_COLUMNS = ("task", "input", "response", "model", "condition", "finish_reason", "truth", "length", "tool_calls")
_FINISHED = ("", "stop", "eos", "end_turn", "stop_sequence", "eos_token", "completed", "tool_calls", "tool_use")
# How JSON's NaN, and a missing value in a CSV file, come out as text.
_NULLS = ("nan", "NaN", "null", "NULL", "None", "\\N")
_RESULT = re.compile(r"\{\W*result\b|result\W{0,3}:|\\boxed|<answer>|^[^{]*\}", re.IGNORECASE)


class _Recorded(NamedTuple):
    """A logged reply with its task and its input."""

    model: str
    condition: str
    task: Task[Any]
    input: Any
    reply: Reply
    messages: list[Message] | None
    place: str
    their_score: float | None


def score_file(
    path: Path | Sequence[Path],
    folder: Path,
    own: Mapping[str, Task[Any]],
    *,
    columns: Mapping[str, str] | None = None,
    answer: AnswerFormat | None = None,
    requests: Path | None = None,
    files: Mapping[str, str] | None = None,
    out: Path | None = None,
) -> list[Verdicts]:
    """Replies are paired across conditions by their input, and several replies to one input are one unit.

    Advice names the `files` that tasks came from, and `out`, where the folder is to end up.
    Gives both verdicts of each reply that the log has scored itself.
    """
    rows, columns = [], columns or {}
    strange = [name for name in columns if name not in _COLUMNS]
    if strange:
        raise UserError(f"--column: {unknown('column', strange[0], _COLUMNS)}")
    paths = [path] if isinstance(path, Path) else list(dict.fromkeys(path))
    lines, name = _lines_in(paths, columns, requests), str(paths[0]) if len(paths) == 1 else "the log"
    with at(name):
        finder = RecordedTasks(lines, own, answer, columns.get("length", ""))
        for line in lines:
            with at(line.place):
                rows.append(_read(line, finder))
    used = {
        *_COLUMNS,
        *map(column_name, columns.values()),
        *(dotted.partition(".")[0].lower() for dotted in columns.values()),
    }
    used |= {one for task in own.values() for one in (*task.row_field_names, *task.own_column_names.values())}
    unused = sorted({one for line in lines if not line.messages for one in line.values} - used)
    if unused:
        note(f"warning: {name}: these columns are not used: {', '.join(unused)}. Known are {', '.join(_COLUMNS)}.")
    if not any(row.task.length(row.input) for row in rows):
        note("No length is known, so tables show it as 0 and there is no horizon. --column length=PATH gives one.")
    tasks = {row.task.name: row.task for row in rows}
    cells = {
        name: _cells_of([task.length(row.input) for row in rows if row.task is task]) for name, task in tasks.items()
    }
    groups: dict[tuple[str, str, str], dict[str, list[_Recorded]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        label = cells[row.task.name][row.task.length(row.input)]
        groups[row.model, row.task.name, label][row.condition].append(row)
    experiment = ExperimentFacts(target=_TARGET, tasks={name: about_task(task, {}) for name, task in tasks.items()})
    for name, facts in experiment.tasks.items():
        inputs = [row.input for row in rows if row.task is tasks[name]]
        facts.diagnose = _as_a_study(tasks[name], inputs, (files or {}).get(name, name), folder, out or folder)
    models = {name: ModelFacts(name=name) for name in dict.fromkeys(row.model for row in rows)}
    about = StudyFacts(is_log=True, models=models, experiments={EXPERIMENT: experiment})
    verdicts: list[Verdicts] = []
    with ScoreWriter(folder, about, len(groups)) as writer, gzip.GzipFile(folder / ALL_VIEWS, "w", 1, mtime=0) as views:
        for (model, task, length), by_condition in groups.items():
            by_item: dict[str, dict[str, Graded]] = {}
            indices: dict[str, int] = {}
            for condition, members in by_condition.items():
                items = name_items(tasks[task], [row.input for row in members])
                graded = [_grade(item, row) for item, row in zip(items, members, strict=True)]
                verdicts += _beside_theirs(members, graded)
                numbered = [(indices.setdefault(one.item.id.rpartition("-")[0], len(indices)), one) for one in graded]
                writer.add(Cell(model, EXPERIMENT, task, length, condition), numbered)
                for one in graded:
                    by_item.setdefault(one.item.id, {})[condition] = one
            labels = {"model": model, "experiment": EXPERIMENT, "task": task, "length": length}
            writer.sample.take_from(Cell(**labels, condition="", recipe=None), list(by_item.values()))
            for item in by_item.values():
                views.write(json.dumps(labels | item_view(item, whole=True)).encode() + b"\n")
    return verdicts


def _lines_in(paths: list[Path], columns: Mapping[str, str], requests: Path | None) -> list[Logged]:
    """Of several files, each row's place names its file."""
    lines = []
    for path in paths:
        with at(str(path)):
            found = read_log(path, columns, requests)
        lines += found if len(paths) == 1 else [one._replace(place=f"{path}, {one.place}") for one in found]
    return lines


def _cells_of(lengths: list[int]) -> dict[int, str]:
    """The label of each length's cell. Ranges hold about equally many replies."""
    if len(set(lengths)) <= _MOST_LENGTHS:
        return {length: str(length) for length in lengths}
    in_order, cells = sorted(lengths), dict[int, str]()
    for _, members in groupby(in_order, lambda length: _RANGES * bisect_left(in_order, length) // len(in_order)):
        some = list(members)
        cells |= dict.fromkeys(some, f"{some[0]}-{some[-1]}" if some[0] < some[-1] else str(some[0]))
    return cells


def _beside_theirs(rows: list[_Recorded], graded: list[Graded]) -> Iterator[Verdicts]:
    for row, one in zip(rows, graded, strict=True):
        if row.their_score is not None:
            answer, truth = to_json(one.reading.value), to_json(one.item.truth)
            yield Verdicts(row.model, row.place, row.their_score, one.outcome, answer, truth)


def _as_a_study(task: Task[Any], inputs: list[Any], spelling: str, folder: Path, out: Path) -> list[str]:
    """Gives the options for `cotscope diagnose`, and writes the inputs where those name them."""
    name = f"{task.name}-inputs.jsonl"
    options = kind_of(task).diagnose_options(spelling, str(out / name))
    if "--inputs" in options:
        write_text(folder / name, "".join(f'{{"input": {one}}}\n' for one in dict.fromkeys(map(to_json, inputs))))
    return options


def _read(row: Logged, finder: RecordedTasks) -> _Recorded:
    def text(column: str) -> str:
        value = row.values.get(column)
        if isinstance(value, list | dict):
            raise UserError(f"{column}: must be text.")
        return "" if value is None else str(value).encode(errors="replace").decode()

    finish = plain_finish(text("finish_reason"))
    if finish not in (*_FINISHED, *FAILURE_OF_FINISH):
        raise UserError(
            f'finish_reason: "{finish}" is no way for a reply to end, and a failed call is never scored. '
            "Remove the row, or write stop, length, content_filter or too_long."
        )
    tokens: dict[str, Any] = dict(zip(("prompt_tokens", "completion_tokens"), row.usage, strict=True))
    tool_calls = _tool_calls(row.values.get("tool_calls"))
    reply = Reply(text=text("response"), reasoning=row.reasoning, finish_reason=finish, tool_calls=tool_calls, **tokens)
    if not (reply.failure or tool_calls) and (row.values.get("response") is None or reply.text.strip() in _NULLS):
        raise UserError(
            "response: is null, which may mean that the call failed, and a failed call is never scored. Remove the "
            'row, give its finish_reason (length or content_filter), or write "" if the model said nothing.'
        )
    for label in ("model", "condition"):
        if _RESULT.search(text(label)):
            raise UserError(
                f"{label}: holds a result, so the response seems to go on there. Put the response in quotes."
            )
    labels = text("model").strip() or UNNAMED, text("condition").strip() or "cot"
    return _Recorded(*labels, *finder.of(row), reply, row.messages, row.place, row.their_score)


def _tool_calls(cell: Any) -> str | None:
    """A table has them as OpenAI's API gives them: as a list, or in a CSV file as its JSON."""
    if not cell or (isinstance(cell, str) and cell.strip() in ("", *_NULLS)):
        return None
    with at("tool_calls"):
        calls = read_value(cell, list)
        stored = stored_tool_calls(calls)
        if calls and not stored:
            raise UserError('must be a list of calls, each as {"function": {"name": …, "arguments": …}}.')
    return stored


_prompter = cache(Prompter)


def _grade(item: Item, row: _Recorded) -> Graded:
    problem = Problem(_prompter(row.task), item)
    messages = row.messages or [user(f"(the prompt was not recorded)\n{row.task.present(item.input)}")]
    call = problem.note("solve", messages, row.reply, problem.item.start, problem.whole)
    graded = kind_of(row.task).grade(problem, call.reading, single_trace=True)
    graded.source = row.place
    return graded
