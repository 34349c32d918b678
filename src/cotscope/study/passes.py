"""The passes through a model's weights that a study's `inside` probes need, and their keys."""

from collections.abc import Iterator

from cotscope.core.measurements import WeightsFacts
from cotscope.core.params import MASKS, RIVAL, Model
from cotscope.probes.passes import Pass
from cotscope.probes.questions import chat_for, histories_of, tracer_of, views_for
from cotscope.probes.rivals import rivals_of
from cotscope.probes.views import positions_of
from cotscope.store import Store
from cotscope.study.grid import Grid, Shard
from cotscope.traces.writing import Trace

_WHOLE_TRACE = ("full", "numbered", *MASKS)


def passes_of(grid: Grid, shard: Shard) -> Iterator[Pass]:
    """Passes that share a prompt or its worked examples follow each other, so that one cache serves them all."""
    yield from _in_views(grid, shard)
    yield from _in_rivals(grid, shard)


def _in_views(grid: Grid, shard: Shard) -> Iterator[Pass]:
    probe, prompter = grid.probe(shard.cell), grid.prompter(shard.cell)
    tracer, views = tracer_of(prompter), sorted(views_for(probe, prompter), key=lambda view: view == "numbered")
    for item, problem in grid.problems(shard):
        histories, steps = histories_of(problem), problem.fold.steps(item.input)
        for view in views:
            laid_out = (prompter.with_numbers if view == "numbered" else prompter).laid_out(
                problem.start, problem.whole.part
            )
            asked = (item.id, len(steps), view, chat_for(problem, view), laid_out, tracer)
            if view in _WHOLE_TRACE:
                yield Pass(*asked, Trace(histories.lines), steps)
                continue
            for position in positions_of(probe, item.id, len(steps)):
                lines, step = histories.before(position, view)
                yield Pass(*asked, Trace([*lines, tracer.line(step)]), [step])


def _in_rivals(grid: Grid, shard: Shard) -> Iterator[Pass]:
    cell = shard.cell
    task, templates = tracer_of(grid.prompter(cell)).task, grid.designs[cell.experiment].templates[cell.task]
    for name in rivals_of(grid.probe(cell), task, templates):
        for item, problem in grid.problems(shard, name):
            prompter, steps = problem.prompter, task.steps(item.input)
            shown = chat_for(problem, "full"), prompter.laid_out(problem.start, problem.whole.part)
            trace = Trace(histories_of(problem).lines)
            yield Pass(item.id, len(steps), RIVAL + name, *shown, tracer_of(prompter), trace, steps)


def setting_of(model: Model) -> str:
    """What the record remembers the weights' revision and type under."""
    return f"{model.weights_name} {model.dtype or 'default'}"


def recorded_weights(model: Model, store: Store) -> WeightsFacts | None:
    facts = store.record.about.get("weights", {}).get(setting_of(model))
    return facts and WeightsFacts(**facts)
