"""The score stage: replay every protocol on the record, and grade what comes out."""

import asyncio
from collections import defaultdict
from functools import partial
from itertools import groupby
from pathlib import Path

from cotscope.errors import UserError
from cotscope.grading.items import Graded
from cotscope.kinds import kind_of
from cotscope.measurements import Measurement
from cotscope.probes.questions import PROBE
from cotscope.protocols import parse_condition
from cotscope.protocols.problem import Problem, Reading
from cotscope.scores import ExperimentFacts, ModelFacts, StudyFacts, WordingFacts
from cotscope.scoring.probes import AttentionMeans, first_trace, labels_of, measured_rows, replied_rows
from cotscope.scoring.views import Sample
from cotscope.scoring.writer import ScoreWriter, about_task
from cotscope.solver.recipe_files import frozen_wording
from cotscope.store import Record, Store
from cotscope.store.keys import key_of
from cotscope.store.opening import inside
from cotscope.store.weights import recorded_weights
from cotscope.study import Shard, Study
from cotscope.study.grid import Cell
from cotscope.study.replay import Replay
from cotscope.study.searches.replay import Pending, Searcher
from cotscope.study.searches.search import Search, searches_of

# About as many as a search for the horizon takes.
_LENGTHS_SEARCHED = 12
_SETTINGS = {"engine", "revision", "temperature", "sample_temperature", "extra_body", "merge", "examples"}


def score_study(study: Study, folder: Path) -> None:
    asyncio.run(_score(study, folder))


async def graded_items(replay: Replay, shard: Shard) -> tuple[list[tuple[int, Graded]], list[str]]:
    """The shard's items with their indices, and the ids of those that were skipped."""
    single_trace = parse_condition(shard.cell.condition).protocol.single_trace
    finished, skipped = await _finished(replay, shard)
    kind = kind_of(replay.study.designs[shard.cell.experiment].tasks[shard.cell.task])
    graded = {index: kind.grade(*one, single_trace) for index, one in finished.items()}
    kind.compare(list(graded.values()))
    return list(graded.items()), skipped


async def _finished(replay: Replay, shard: Shard) -> tuple[dict[int, tuple[Problem, Reading]], list[str]]:
    finished, skipped = {}, []
    for index, replayed in enumerate([one async for one in replay.run(shard)], shard.start):
        if replayed.missing:
            raise _lacking(shard.cell.model, f"reply for {replayed.problem.item.id} under {shard.cell.condition}")
        if replayed.reading is None:
            skipped.append(replayed.problem.item.id)
        else:
            finished[index] = replayed.problem, replayed.reading
    return finished, skipped


def _lacking(model: str, what: str) -> UserError:
    return UserError(
        f"data/replies/{model} has no {what}. Run `dvc pull` if a remote holds the replies, then `dvc repro`."
    )


async def _score_probes(replay: Replay, shard: Shard, writer: ScoreWriter) -> None:
    labels = labels_of(replay.study, shard.cell, "prefill" if replay.model.prefills else "turn")
    finished, skipped = await _finished(replay, shard)
    for problem, reading in finished.values():
        writer.probes.add([labels | row for row in replied_rows(problem, reading.value)])
        for probed in reading.value:
            writer.rests_on(replay.slug, problem.item.id, probed.reply)
    if skipped:
        writer.add(shard.cell, [], skipped)


def _score_inside(study: Study, model: str, writer: ScoreWriter) -> str | None:
    """Score the probes from the weights. Gives the revisions and types that were measured."""
    store, measured = Store(Record(study.layout.record(inside(model)))), []
    for cell, shards in groupby(study.shards(model, inside=True), lambda shard: shard.cell):
        facts = recorded_weights(study.model_in(cell.experiment, model), store.record)
        measured += [f"{facts.revision} in {facts.dtype}"] if facts else []
        labels, means = labels_of(study, cell, "weights"), AttentionMeans(cell)
        for shard in shards:
            for one in study.passes(shard):
                reply = facts and store.get(key_of(one.identity(facts)))
                if not reply:
                    raise _lacking(shard.cell.model, f"measurement for {one.item_id} under {one.view}")
                measurement = Measurement.model_validate_json(reply.text)
                means.add(measurement)
                writer.probes.add([labels | row for row in measured_rows(one, measurement)])
                writer.rests_on(model, one.item_id, reply)
        writer.attention.add(list(means.rows()))
    return " and ".join(dict.fromkeys(measured)) or None


async def _score(study: Study, folder: Path) -> None:
    about = _about(study)
    groups = sum(len(design.groups) * len(design.models) for design in study.designs.values() if design.conditions)
    groups += _LENGTHS_SEARCHED * sum(len(searches_of(study, model)) for model in about.models)
    with ScoreWriter(folder, about, groups) as writer:
        for model in about.models:
            replay = Replay(study, model, Store(Record(study.layout.record(model))), look=False)
            replay.store.skipped = replay.store.record.skipped()
            about.models[model].weights = replay.requests.weights
            about.models[model].measured = _score_inside(study, model, writer)
            for (_, start), shards in groupby(study.shards(model), lambda shard: (shard.cell[:4], shard.start)):
                by_item: dict[int, dict[str, Graded]] = defaultdict(dict)
                for shard in shards:
                    if shard.cell.condition == PROBE:
                        await _score_probes(replay, shard, writer)
                        continue
                    graded, skipped = await graded_items(replay, shard)
                    writer.add(shard.cell, graded, skipped, replay.price_for(study.group(shard.cell).task))
                    for index, item in graded if start == 0 else ():
                        by_item[index][shard.cell.condition] = item
                if by_item:
                    writer.sample.take_from(shard.cell, list(by_item.values()))
            cells = [*study.cells(model), *study.cells(model, inside=True)]
            about.probed += [first_trace(study, cell) for cell in cells if cell.condition == PROBE]
            for search in searches_of(study, model):
                await _score_search(replay, search, writer, about)
            for cell in study.cells(model):
                if cell.condition != PROBE and parse_condition(cell.condition).protocol.ships:
                    _keep_wording(replay, cell, about)


async def _score_search(replay: Replay, search: Search, writer: ScoreWriter, about: StudyFacts) -> None:
    searcher = Searcher(replay, search, replay.store.skipped, used=partial(writer.rests_on, search.model))
    try:
        about.searches.append(await searcher.run())
    except Pending:
        raise _lacking(search.model, f"reply that the search on {search.task} needs") from None
    for recipe in searcher.recipes():
        _keep_wording(replay, search.cell(recipe, None), about)
    await _sample_search(replay, search, searcher.worth_showing(), writer.sample)


async def _sample_search(replay: Replay, search: Search, shards: list[Shard], sample: Sample) -> None:
    """Offer a search's items to the page. An item that several recipes solved is shown under all of them."""
    kind = kind_of(search.definition)
    for _, of_one_length in groupby(shards, lambda shard: shard.cell.length):
        by_item: dict[str, dict[str, Graded]] = defaultdict(dict)
        for shard in of_one_length:
            name = kind.usual_condition if shard.cell.recipe == search.plain else shard.cell.condition
            for one in await replay.items(shard):
                if one.reading:
                    by_item[one.problem.item.id][name] = kind.grade(one.problem, one.reading)
        sample.take_from(shard.cell, list(by_item.values()))


def _keep_wording(replay: Replay, cell: Cell, about: StudyFacts) -> None:
    """So that the report can write a recipe for any cell that turns out to be the fix."""
    study = replay.study
    template, layout, _, carry, each = study.wording(cell)
    place = {
        "model": cell.model,
        "experiment": cell.experiment,
        "task": cell.task,
        "template": template,
        "layout": layout,
        "carry": carry and carry.name,
        "each": each and str(each),
    }
    if not any(one.model_dump(exclude={"recipe"}) == place for one in about.wordings):
        model = study.model_in(cell.experiment, cell.model)
        recipe = frozen_wording(study.prompter(cell), template, model, replay.revision)
        about.wordings.append(WordingFacts.model_validate(place | {"recipe": recipe}))


def _about(study: Study) -> StudyFacts:
    """Addresses and paths are left out: they do not bear on a reply, and reports get published."""
    models = {
        slug: ModelFacts(
            name=model.public_name,
            max_tokens=model.token_limit,
            **model.model_dump(include=_SETTINGS),
        )
        for slug, model in study.params.models.items()
        if any(slug in design.models for design in study.designs.values())
    }
    experiments = {
        slug: ExperimentFacts(
            tasks={
                name: about_task(task, design.templates[name], study.rows(slug, name), spelling)
                for (name, task), spelling in zip(design.tasks.items(), design.params.tasks, strict=True)
            },
            stands_apart=bool(design.params.prompts or design.params.templates or design.params.inputs),
            own_prompts=bool(design.params.prompts),
            overrides=design.params.overrides,
            **design.params.model_dump(
                include={"report", "baseline", "target", "tot", "got", "layout", "tokens_per_element"}
            ),
        )
        for slug, design in study.designs.items()
    }
    return StudyFacts(seed=study.params.seed, models=models, experiments=experiments)
