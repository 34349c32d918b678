"""The score stage: replay every protocol on the record, and grade what comes out."""

import asyncio
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from cotscope.core.scores import ExperimentFacts, ModelFacts, StudyFacts
from cotscope.errors import UserError
from cotscope.protocols import parse_condition
from cotscope.scoring.grading import Graded, grade
from cotscope.scoring.writer import ScoreWriter, about_task
from cotscope.store import Record, Store
from cotscope.study import Shard, Study
from cotscope.study.replay import Replay

_SETTINGS = {"engine", "revision", "temperature", "sample_temperature", "extra_body", "merge", "examples"}


def score_study(study: Study, folder: Path) -> None:
    asyncio.run(_score(study, folder))


async def graded_items(replay: Replay, shard: Shard) -> tuple[list[tuple[int, Graded]], list[str]]:
    """The shard's items with their indices, and the ids of those that were skipped."""
    single_trace, graded, skipped = parse_condition(shard.cell.condition).protocol.single_trace, [], []
    for index, replayed in enumerate([one async for one in replay.run(shard)], shard.start):
        if replayed.missing:
            raise UserError(
                f"data/replies/{shard.cell.model} has no reply for {replayed.item.id} under {shard.cell.condition}. "
                "Run `dvc pull` if a remote holds the replies, then `dvc repro`."
            )
        if replayed.reading is None:
            skipped.append(replayed.item.id)
        else:
            graded.append((index, grade(replayed.item, replayed.problem, replayed.reading, single_trace)))
    return graded, skipped


async def _score(study: Study, folder: Path) -> None:
    about = _about(study)
    groups = sum(len(design.groups) * len(design.models) for design in study.designs.values())
    with ScoreWriter(folder, about, groups) as writer:
        for model in about.models:
            replay = Replay(study, model, Store(Record(study.layout.record(model))), look=False)
            replay.store.skipped = replay.store.record.skipped()
            about.models[model].weights = replay.weights
            for (_, start), shards in groupby(study.shards(model), lambda shard: (shard.cell[:4], shard.start)):
                by_item: dict[int, dict[str, Graded]] = defaultdict(dict)
                for shard in shards:
                    graded, skipped = await graded_items(replay, shard)
                    writer.add(shard.cell, graded, skipped)
                    for index, item in graded if start == 0 else ():
                        by_item[index][shard.cell.condition] = item
                if by_item:
                    labels = {name: getattr(shard.cell, name) for name in ("model", "experiment", "task", "length")}
                    writer.sample.take_from(labels, list(by_item.values()))


def _about(study: Study) -> StudyFacts:
    """Addresses and paths are left out: they do not bear on a reply, and reports get published."""
    models = {
        slug: ModelFacts(
            name=Path(model.name).name if model.is_file else model.name,
            max_tokens=model.token_limit,
            **model.model_dump(include=_SETTINGS),
        )
        for slug, model in study.params.models.items()
        if any(slug in design.models for design in study.designs.values())
    }
    experiments = {
        slug: ExperimentFacts(
            tasks={name: about_task(task, design.templates[name]) for name, task in design.tasks.items()},
            own_prompts=bool(design.params.prompts),
            **design.params.model_dump(include={"report", "target", "tot", "got"}),
        )
        for slug, design in study.designs.items()
    }
    return StudyFacts(seed=study.params.seed, models=models, experiments=experiments)
