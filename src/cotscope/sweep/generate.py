"""The generate stage: buy what is missing, then copy what the study needs from the journal into the record."""

import asyncio
import os
import time
from functools import partial

from cotscope.errors import Interrupted, UserError, at, model_in_params, naming, note
from cotscope.garbage import rare_collections
from cotscope.models.budget import OverBudget
from cotscope.models.endpoint import api_key
from cotscope.models.engines import limits_for
from cotscope.models.health import RETRY_SECONDS, Health
from cotscope.models.spending import limits_of_study, whole_study
from cotscope.replies import Reply
from cotscope.session import Session
from cotscope.store.addresses import Addresses
from cotscope.store.keys import revision_record
from cotscope.store.opening import check_no_batch, check_pulled, inside, own_store, read_store
from cotscope.study import Shard, Study
from cotscope.study.replay import Replay
from cotscope.sweep.failing import ItemsFailed, items_failed
from cotscope.sweep.inside import Inside
from cotscope.sweep.job import Flow, Job
from cotscope.sweep.live.command import ending_with_command
from cotscope.sweep.live.prefill import check_prefill
from cotscope.sweep.live.searches import replayed_searches
from cotscope.sweep.live.shards import Sweep
from cotscope.sweep.live.terminal import gentle_interrupt, spending, sudden_interrupt
from cotscope.sweep.prefect.server import PrefectServer

OFFLINE, AFRESH, RETRY_TOO_LONG = "COTSCOPE_OFFLINE", "COTSCOPE_AFRESH", "COTSCOPE_RETRY_TOO_LONG"
_PART_REPLIES = 10_000


def generate(study: Study, model: str, flow: Flow | None) -> None:
    """Run the stage for one model. `flow` is called only if a reply is missing; without one, Prefect plays no part."""
    study.check_model(model)
    with (
        ending_with_command(),
        own_store(study.layout, model) as store,
        naming(**model_in_params(model)),
        rare_collections(),
    ):
        store.retry_too_long = time.time() if _is_set(RETRY_TOO_LONG) else 0.0
        if _is_set(RETRY_TOO_LONG) or _is_set(AFRESH):
            # Other replies may lead a search another way.
            store.record.choices.clear()
        if any(study.cells(model, inside=True)):
            _measure(study, model)
        try:
            asyncio.run(_generate(Replay(study, model, store), flow))
        except OverBudget as error:
            raise OverBudget(*error.args, " `cotscope plan` shows what is left.") from None


def _measure(study: Study, slug: str) -> None:
    with own_store(study.layout, inside(slug)) as store:
        for model, shards in study.weights_to_measure(slug):
            weights = Inside(study, model, shards, store)
            first = next(weights.missing(), None)
            if first:
                _check_may_work(study, slug, f"a measurement is missing for {first.item_id}")
                asyncio.run(_check_models(study, slug))
                weights.measure()
            weights.record()


async def _generate(replay: Replay, flow: Flow | None) -> None:
    shards, store = replay.study.shards(replay.slug), replay.store
    addresses = Addresses(replay.model, store)
    with at("params.yaml"):
        addresses.check()
    lacking = await _lacking(replay, shards)
    if lacking is not None:
        try:
            _check_may_work(
                replay.study, replay.slug, f"a reply is missing for {lacking[0] if lacking else 'a search'}"
            )
            check_no_batch(replay.study.layout, replay.slug)
            await _check_models(replay.study, replay.slug)
            await _buy(replay, lacking, flow)
        except UserError as error:
            if isinstance(error, Interrupted) or not await _finishes_without(replay, lacking):
                raise
            why = "" if isinstance(error, ItemsFailed) else f"{replay.slug}'s skipped requests stay skipped: "
            note(f"warning: {why}{error.worded(**model_in_params(replay.slug))}")
    else:
        note(f"{replay.slug}: every reply is stored; nothing to ask.")
    searchers, _ = await replayed_searches(replay)
    if lacking is not None or store.unrecorded:
        await _record(replay, shards + [shard for searcher in searchers for shard in searcher.shards])
    store.record.add(
        (reply, "proposal") for one in searchers for reply in one.proposals if not store.record.get(reply.key)
    )
    for searcher in searchers:
        searcher.keep_choices()
    addresses.record()
    store.record.write_about(**revision_record(replay.model, replay.revision, store.record.about))


async def _lacking(replay: Replay, shards: list[Shard]) -> list[Shard] | None:
    """The shards that lack replies. Empty if only a search lacks any, and None if nothing is missing."""
    is_new = replay.store.empty and not replay.store.skipped
    lacking = shards if is_new else list(await replay.unfinished(shards))
    return lacking if lacking or (await replayed_searches(replay))[1] else None


async def _finishes_without(replay: Replay, shards: list[Shard]) -> bool:
    """Whether the study allows skipping, and lacks nothing but requests that are known to keep failing."""
    replay.store.skipped = replay.store.failing() if replay.study.params.run.skip_failing else set()
    return bool(replay.store.skipped) and await _lacking(replay, shards) is None


def _check_may_work(study: Study, slug: str, missing: str) -> None:
    if not _is_set(AFRESH):
        check_pulled(study.layout, slug)
    if _is_set(OFFLINE):
        raise UserError(f"{missing}. Run without --offline to ask for it.")


async def _check_models(study: Study, slug: str) -> None:
    """A later model's missing key or unfit weights should not wait until this one's sweep is over."""
    for other, model in study.params.models.items():
        with naming(**model_in_params(other)):
            for settings, shards in study.weights_to_measure(other) if other != slug else ():
                weights = Inside(study, settings, shards, read_store(study.layout, inside(other)))
                if any(weights.missing()):
                    weights.check()
            try:
                with at("params.yaml"):
                    api_key(model)
            except UserError:
                later = Replay(study, other, read_store(study.layout, other))
                lacking = await _lacking(later, study.shards(other))
                proposes = any(
                    design.params.proposer == other and slug in design.models for design in study.designs.values()
                )
                if (proposes and slug != other) or (
                    lacking is not None and not await _finishes_without(later, lacking)
                ):
                    raise


async def _buy(replay: Replay, lacking: list[Shard], flow: Flow | None) -> None:
    study, slug, store = replay.study, replay.slug, replay.store
    limits = limits_for(replay.model, limits_of_study(study.params.run, replay.model, slug))
    health = Health(limits, store.failing(), not store.empty, RETRY_SECONDS) if flow else None
    async with Session(replay.model, store, limits, study.layout.root, health=health) as session:
        # It starts while a local engine loads its model.
        server = PrefectServer(study.layout) if flow else None
        with at("params.yaml"), sudden_interrupt():
            session.connect()
        sweep = Sweep(study, session, stored=set(study.shards(slug)) - set(lacking))
        with (
            whole_study(study.layout, study.params.models, slug, store, session.budget),
            gentle_interrupt(session.gate),
        ):
            await check_prefill(replay, session, lacking)
            if flow and server:
                await server.serve(partial(flow, Job(replay, sweep, server)), session.gate)
            else:
                await Job(replay, sweep).run()
    if sweep.failure:
        raise sweep.failure
    note(f"{slug}: bought {spending(session)}.")
    if sweep.failed:
        raise items_failed(sweep.failed, study.params.run.skip_failing)


async def _record(replay: Replay, shards: list[Shard]) -> None:
    record = replay.store.record
    new: dict[str, tuple[Reply, str]] = {}
    skipped: set[str] = set()
    for shard in shards:
        async for replayed in replay.run(shard):
            skipped.update(replayed.skipped)
            for reply, item in replayed.found:
                if record.get(reply.key) != reply:
                    new.setdefault(reply.key, (reply, item))
            if len(new) >= _PART_REPLIES:
                record.add(new.values())
                new.clear()
    record.add(new.values())
    record.add_skipped(skipped)


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false")
