"""The generate stage: buy what is missing, then copy what the study needs from the journal into the record."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from cotscope.errors import UserError, at, note
from cotscope.models.endpoint import api_key
from cotscope.models.requests import Request
from cotscope.replay import Replay
from cotscope.replies import Reply
from cotscope.study import Shard, Study
from cotscope.sweep.buyer import Buyer
from cotscope.sweep.job import Job
from cotscope.sweep.keeping import check_no_batch, check_pulled, own_store, read_store
from cotscope.sweep.monitor import prepare_prefect
from cotscope.sweep.terminal import gentle_interrupt, progress_bar, spending

OFFLINE, AFRESH, RETRY_TOO_LONG = "COTSCOPE_OFFLINE", "COTSCOPE_AFRESH", "COTSCOPE_RETRY_TOO_LONG"
# Long enough for a wrong key or address to show before Prefect is started.
_PROBE_SECONDS = 3
_PART_REPLIES = 10_000

FanOut = Callable[[Job], Awaitable[object]]


def generate(study: Study, model: str, fan_out: FanOut) -> None:
    """`fan_out` runs a job's shards. It is called only if there is something to ask."""
    study.check_model(model)
    with own_store(study.layout, model) as store:
        replay = Replay(study, model, store, retry_too_long=time.time() if _is_set(RETRY_TOO_LONG) else 0.0)
        asyncio.run(_generate(replay, fan_out))


async def _generate(replay: Replay, fan_out: FanOut) -> None:
    shards, store = replay.study.shards(replay.slug), replay.store
    lacking = await replay.unfinished(shards)
    if lacking:
        await _check_may_ask(replay, next(iter(lacking)))
        await _buy(replay, lacking, fan_out)
    else:
        note(f"{replay.slug}: every reply is stored; nothing to ask.")
    if lacking or store.unrecorded:
        await _record(replay, shards)
    store.record.write_about(**({"weights": replay.weights} if replay.model.is_file else {}))


async def _check_may_ask(replay: Replay, shard: Shard) -> None:
    study, slug = replay.study, replay.slug
    if not _is_set(AFRESH):
        check_pulled(study.layout, slug)
    if _is_set(OFFLINE):
        raise UserError(f"a reply is missing for {shard}. Run without --offline to ask for it.")
    check_no_batch(study.layout, slug)
    # A later model's missing key should not wait until this one's sweep is over.
    for other, model in study.params.models.items():
        try:
            with at("params.yaml"):
                api_key(other, model)
        except UserError:
            if other == slug:
                raise
            if await Replay(study, other, read_store(study.layout, other)).unfinished(study.shards(other)):
                raise


async def _buy(replay: Replay, lacking: dict[Shard, Request], fan_out: FanOut) -> None:
    prepare_prefect(replay.study.layout)
    buyer = Buyer(replay, replay.study.params.run)
    client = buyer.client
    try:
        with gentle_interrupt(client):
            while lacking:
                job = Job(replay, buyer, list(lacking))
                probe = not job.dask and replay.model.engine != "embedded"
                await _run(job, buyer, fan_out, lacking[job.shards[0]] if probe else None)
                if client.gate.reason:
                    raise client.gate.reason
                if not job.dask:
                    break
                # Budget that one lane of the cluster left over is dealt anew in another pass.
                replay.journal.refresh()
                before, lacking = lacking, await replay.unfinished(list(lacking))
                if lacking == before:
                    raise UserError(f"{replay.slug}: a whole pass stored nothing here. Workers must share this folder.")
    finally:
        await buyer.close()
    note(f"{replay.slug}: bought {spending(client)}.")


async def _run(job: Job, buyer: Buyer, fan_out: FanOut, probe: Request | None) -> None:
    async def first_call(request: Request) -> None:
        with suppress(UserError):
            await buyer.reply_to(request, job.tallies[job.shards[0].cell])

    probing = [asyncio.create_task(first_call(probe))] if probe else []
    try:
        if probing:
            await asyncio.wait(probing, timeout=_PROBE_SECONDS)
        if not job.failure:
            async with progress_bar(job, buyer.client):
                await fan_out(job)
    except UserError as error:
        buyer.client.gate.stop(error)
    except Exception as error:
        buyer.client.gate.stop(UserError(f"the flow failed: {error!r}. Every reply is stored; run again to go on."))
    await asyncio.gather(*probing)


async def _record(replay: Replay, shards: list[Shard]) -> None:
    record = replay.store.record
    new: dict[str, tuple[Reply, str]] = {}
    for shard in shards:
        async for replayed in replay.run(shard):
            for reply, item in replayed.found:
                if record.get(reply.key) != reply:
                    new.setdefault(reply.key, (reply, item))
            if len(new) >= _PART_REPLIES:
                record.add(new.values())
                new.clear()
    record.add(new.values())


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() not in ("", "0", "false")
