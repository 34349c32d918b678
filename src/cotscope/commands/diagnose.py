"""`cotscope diagnose`: from an endpoint and a task to horizon, causes and fix, through an ordinary study."""

import asyncio
import shutil
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cotscope.commands.diagnose_params import HOW, WHY, DiagnoseOptions, params_for, policy_file
from cotscope.commands.init import init_study
from cotscope.commands.launch import run_study
from cotscope.commands.quotes import agree_on_price, budget_so_far, buy_first_replies, dearest_call, quote_for
from cotscope.errors import UserError, note
from cotscope.files import CUSTOM, Layout, atomically
from cotscope.models.prices import price_of
from cotscope.store.opening import read_store
from cotscope.study import Study, load_study
from cotscope.study.replay import Replay
from cotscope.sweep.live.searches import replayed_searches
from cotscope.sweep.plan.estimates import plan
from cotscope.tasks.loading.own_tasks import TASK_FILES, task_of
from cotscope.tasks.loading.task_files import SUFFIXES, read_task_file

# Of a cap: the search's share, and what the causes may likely take, which leaves room for replies that run long.
_SEARCH_SHARE, _CAUSES_SHARE = 0.7, 0.15
_FEWEST_ITEMS = 5


def diagnose(folder: Path, asked: DiagnoseOptions) -> None:
    task, layout = task_of(asked.task), Layout(folder.resolve())
    is_new = not layout.params.exists()
    params = params_for(asked, task, layout)
    slug = next(iter(params["models"]))
    if is_new:
        init_study(folder, "diagnose", asked.model, asked.base_url, asked.api_key_env, quiet=True, engine=asked.engine)
    _copy_task(asked.task, layout)
    for file in (asked.inputs, policy_file(asked.baseline)):
        if file and file.resolve().parent != layout.root / CUSTOM:
            shutil.copyfile(file, layout.root / CUSTOM / file.name)
    study = _fitted_to_caps(params, layout, slug)
    status = _run_as_agreed(params, study, slug)
    if status and _is_at_its_cap(study, slug):
        note("The cap is reached. Reporting what is known so far; run again with a higher one to go on.")
        _settle_for_what_is_bought(params, study, slug)
        status = run_study(_saved(params, layout))
    sys.exit(status)


def _copy_task(task: str, layout: Layout) -> None:
    """Into the folder that DVC watches, with its data beside it."""
    source, custom = Path(task), layout.root / CUSTOM
    if not task.lower().endswith(TASK_FILES) or source.resolve().parent == custom:
        return
    shutil.copyfile(source, custom / source.name)
    if source.suffix.lower() in SUFFIXES:
        data = Path(read_task_file(source).data)
        shutil.copyfile(source.parent / data, custom / data.name)
        if data != Path(data.name):
            settings = YAML().load(source)
            settings["data"] = data.name
            YAML().dump(settings, custom / source.name)


def _saved(params: Any, layout: Layout) -> Study:
    with atomically(layout.params) as scratch:
        YAML().dump(params, scratch)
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
    if WHY not in experiments or not budget:
        return study
    # As if nothing were stored, so that a second run chooses the same.
    (causes,) = (one for one in plan(study, afresh=True) if one.experiment == WHY)
    shares = [(1 - _SEARCH_SHARE) * calls / causes.calls.high] if calls is not None else []
    shares += (
        [_CAUSES_SHARE * cost / causes.cost.likely] if cost is not None and causes.cost and causes.cost.likely else []
    )
    experiments[WHY]["items"] = int(experiments[WHY]["items"] * min([1, *shares]))
    if experiments[WHY]["items"] < _FEWEST_ITEMS:
        note("The cap leaves too little to look for causes, so only the horizon and the fix are searched for.")
        del experiments[WHY]
    return _saved(params, layout)


def _run_as_agreed(params: Any, study: Study, slug: str) -> int:
    """Gives the exit status. A pause is kept by `run.max_cost`, which holds for one run."""
    quote, is_first, agreed = quote_for(study, slug), True, 0.0
    if quote and quote.cost and quote.is_worth_narrowing:
        agree_on_price(study, quote, is_first)
        buy_first_replies(study, slug)
        agreed = quote.cost.high - budget_so_far(study, slug).earlier.cost
        quote, is_first = quote_for(study, slug), False
    while quote and (pause := agree_on_price(study, quote, is_first, agreed)) is not None:
        before = budget_so_far(study, slug).earlier.cost
        params["run"]["max_cost"] = pause
        try:
            status = run_study(_saved(params, study.layout))
        finally:
            del params["run"]["max_cost"]
            _saved(params, study.layout)
        budget = budget_so_far(study, slug)
        spent = budget.earlier.cost - before
        if not (status and spent and spent + dearest_call(study, slug, budget) > pause):
            return status
        quote, is_first, agreed = quote_for(study, slug), False, 0.0
    return run_study(study)


def _is_at_its_cap(study: Study, slug: str) -> bool:
    budget = budget_so_far(study, slug)
    return bool(budget.exceeded(dearest_call(study, slug, budget)))


def _settle_for_what_is_bought(params: Any, study: Study, slug: str) -> None:
    replay = Replay(study, slug, read_store(study.layout, slug))
    if asyncio.run(replay.unfinished(study.shards(slug))):
        params["experiments"].pop(WHY, None)
    searchers, _ = asyncio.run(replayed_searches(replay))
    params["experiments"][HOW]["budget"] = {"max_calls": sum(one.spent.calls for one in searchers)}
