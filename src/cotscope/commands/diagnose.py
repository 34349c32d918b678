"""`cotscope diagnose`: from an endpoint and a task to horizon, causes and fix, through an ordinary study."""

import asyncio
import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML

from cotscope.commands.diagnose_params import HOW, PROPOSER_TOKENS, WHY, DiagnoseOptions, params_for, policy_file
from cotscope.commands.init import init_study
from cotscope.commands.launch import run_study
from cotscope.commands.own_rows import keep_rows_out_of_git
from cotscope.commands.quotes import agree_on_price, is_at_its_cap
from cotscope.commands.trial import Settings, learn_settings
from cotscope.commands.written import Written
from cotscope.errors import UserError, at, model_in_params, naming, note
from cotscope.files import CUSTOM, Layout, atomically, digest_of, write_text
from cotscope.kinds.loading import TASK_FILES, data_file_of, task_of
from cotscope.models.prices import price_of
from cotscope.store.addresses import Addresses
from cotscope.store.opening import read_store
from cotscope.study import Study, load_study
from cotscope.study.params_file import write_params
from cotscope.study.replay import Replay
from cotscope.sweep.live.searches import replayed_searches
from cotscope.sweep.plan.estimates import plan
from cotscope.tasks.loading.task_files import SUFFIXES

# Of a cap: the search's share, and what the causes may likely take, which leaves room for replies that run long.
_SEARCH_SHARE, _CAUSES_SHARE = 0.7, 0.15
_FEWEST_ITEMS = 5
_TRIAL_CHAINS, _TRIAL = 3, "trial.json"
_FEW_CHAINS = 1000


def diagnose(folder: Path, asked: DiagnoseOptions, details: bool = False) -> None:
    run = partial(run_study, details=details, asked_from=Path.cwd())
    task, layout = task_of(asked.task), Layout(folder.resolve())
    is_new = not layout.params.exists()
    params = params_for(asked, task, layout)
    slug = next(iter(params["models"]))
    if is_new:
        init_study(folder, "diagnose", asked.model, asked.base_url, asked.api_key_env, quiet=True, engine=asked.engine)
    _copy_task(asked.task, layout, is_new)
    for file in (asked.inputs, policy_file(asked.baseline)):
        if file and file.resolve().parent != layout.root / CUSTOM:
            _copy(file, layout, is_new)
    with nullcontext() if is_new else _kept_if_refused(layout.params):
        study = _fitted_to_caps(params, layout, slug)
        with at("params.yaml"), naming(**model_in_params(slug)):
            Addresses(study.params.models[slug], read_store(layout, slug)).check()
    keep_rows_out_of_git(study)
    agree_on_price(study)
    if not study.params.models[slug].is_local:
        study = _fitted_to_the_model(params, layout, asked, is_new)
    status = run(study)
    if status and is_at_its_cap(study, slug):
        note("The cap is reached. Reporting what is known so far; run again with a higher one to go on.")
        _settle_for_what_is_bought(params, study, slug)
        status = run(_saved(params, layout))
    sys.exit(status)


@contextmanager
def _kept_if_refused(file: Path) -> Iterator[None]:
    """Put the file back as it was after a mistake, so that the study still runs."""
    earlier = file.read_bytes()
    try:
        yield
    except UserError:
        with atomically(file) as scratch:
            scratch.write_bytes(earlier)
        raise


def _fitted_to_the_model(params: Any, layout: Layout, asked: DiagnoseOptions, is_new: bool) -> Study:
    """Learn each model's settings, and then share the caps out again by what its first chains have cost.

    Once a run has finished, the settings stay, since other ones would buy every reply again.
    """
    slug, saved = next(iter(params["models"])), partial(_saved, params, layout)
    if read_store(layout, slug).record.empty:
        settings = Settings(params, slug, layout, may_rename_limit=bool(asked.max_tokens))
        if is_new and not asked.max_tokens:
            settings.claim_limit()
        if trial := learn_settings(settings, saved, _TRIAL_CHAINS):
            write_text(layout.private / _TRIAL, json.dumps([trial.cost, trial.reasoning_tokens]))
    if asked.proposer:
        settings = Settings(params, params["experiments"][HOW]["proposer"], layout)
        if settings.limit == PROPOSER_TOKENS[False]:
            settings.claim_limit()
        learn_settings(settings, saved, chains=0)
    return _fitted_to_caps(params, layout, slug)


def _copy_task(task: str, layout: Layout, is_new: bool) -> None:
    """Into the folder that DVC watches, with its data beside it."""
    source = Path(task)
    if not task.lower().endswith(TASK_FILES) or source.resolve().parent == layout.root / CUSTOM:
        return
    data = Path(data_file_of(source)) if source.suffix.lower() in SUFFIXES else None
    if data:
        _copy(source.parent / data, layout, is_new)
    with TemporaryDirectory() as scratch:
        if data and data != Path(data.name):
            settings, source = YAML().load(source), Path(scratch, source.name)
            settings["data"] = data.name
            YAML().dump(settings, source)
        _copy(source, layout, is_new)


def _copy(source: Path, layout: Layout, is_new: bool) -> None:
    """An earlier copy is replaced, unless it has been edited since."""
    copy = layout.root / CUSTOM / source.name
    written = Written(layout.root, copy, "diagnose")
    if not (is_new or written.may_replace or digest_of(copy) == digest_of(source)):
        raise UserError(
            f"{copy} differs from the {source.name} that was named, and may hold edits of yours. Name that copy "
            "instead, or delete it to have it replaced."
        )
    written.note(source)
    with atomically(copy) as scratch:
        shutil.copyfile(source, scratch)


def _saved(params: Any, layout: Layout) -> Study:
    write_params(layout.params, params)
    return load_study(layout.root)


def _fitted_to_caps(params: Any, layout: Layout, slug: str) -> Study:
    """Share the caps out between the search and the causes, so that both can give an answer."""
    experiments, caps = params["experiments"], params["run"]
    cost, calls = caps.get("max_total_cost"), caps.get("max_total_calls")
    budget = {"max_cost": cost and round(_SEARCH_SHARE * cost, 9), "max_calls": calls and int(_SEARCH_SHARE * calls)}
    budget = {name: value for name, value in budget.items() if value is not None}
    if budget:
        experiments[HOW]["budget"] = budget
    study = _saved(params, layout)
    if cost is not None and price_of(study.params.models[slug]) is None:
        raise UserError(
            f"--max-cost cannot be kept, since no price is known for {study.params.models[slug].name}. "
            "Add --price IN/OUT, in dollars per million tokens."
        )
    trial = layout.private / _TRIAL
    chain_cost, reasoning_tokens = json.loads(trial.read_text()) if trial.exists() else (0, 0)
    if reasoning_tokens and "lengths" in experiments[HOW]:
        _limit_the_length(experiments[HOW], is_dear=cost is not None and chain_cost * _FEW_CHAINS > cost)
    if WHY not in experiments or not budget:
        return _saved(params, layout)
    # As if nothing were stored, so that a second run chooses the same.
    (causes,) = (one for one in plan(study, afresh=True) if one.experiment == WHY)
    shares = [(1 - _SEARCH_SHARE) * calls / causes.calls.high] if calls is not None else []
    if cost is not None and causes.price and causes.cost and causes.cost.likely:
        likely = causes.cost.likely + causes.price.of(0, reasoning_tokens * causes.calls.likely)
        shares.append(_CAUSES_SHARE * cost / likely)
    experiments[WHY]["items"] = int(experiments[WHY]["items"] * min([1, *shares]))
    if experiments[WHY]["items"] < _FEWEST_ITEMS:
        note("The cap leaves too little to look for causes, so only the horizon and the fix are searched for.")
        del experiments[WHY]
        if cost is not None:
            budget["max_cost"] = round((_SEARCH_SHARE + _CAUSES_SHARE) * cost, 9)
    return _saved(params, layout)


def _limit_the_length(search: Any, is_dear: bool) -> None:
    """Where the cap buys few chains, they are spent on the length that was asked for, and on none beyond."""
    length = max(search["lengths"])
    if is_dear:
        search["max_length"] = length
    elif search.get("max_length") == length:
        del search["max_length"]


def _settle_for_what_is_bought(params: Any, study: Study, slug: str) -> None:
    replay = Replay(study, slug, read_store(study.layout, slug))
    if asyncio.run(replay.unfinished(study.shards(slug))):
        params["experiments"].pop(WHY, None)
    searchers, _ = asyncio.run(replayed_searches(replay))
    params["experiments"][HOW]["budget"] = {"max_calls": sum(one.spent.calls for one in searchers)}
