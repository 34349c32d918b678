"""Say what a run will likely cost, and at a terminal ask before it starts, and again before it costs much more."""

import sys

from typer import confirm

from cotscope.errors import UserError, model_in_params, naming, note
from cotscope.models.budget import Budget, CallSize
from cotscope.models.prices import price_of
from cotscope.store.opening import read_store
from cotscope.study import Study
from cotscope.sweep.plan.estimates import Range, plan

# A run is paused at this many times its quote, but never for less than this many dollars.
_TIMES_THE_QUOTE, _LEAST_PAUSE = 2, 0.5


def agree_on_price(study: Study, is_first: bool) -> float | None:
    """Gives the dollars that this run may spend before it must ask again, if it must."""
    estimates, run = plan(study), study.params.run
    calls = Range.total(one.calls for one in estimates)
    if not calls.high:
        return None
    costs = [one.cost for one in estimates if one.cost]
    likely = Range.total(costs).likely if len(costs) == len(estimates) else None
    price = "an unknown price (see --price)" if likely is None else f"about ${likely:,.2f}"
    limit = "--max-cost or --max-calls sets a cap."
    if run.max_total_cost is not None:
        limit = f"It will not spend more than ${run.max_total_cost:g}."
    elif run.max_total_calls is not None:
        limit = f"It will not make more than {run.max_total_calls:,} calls."
    can_ask, pause = sys.stdin.isatty() and sys.stderr.isatty(), None
    has_limits = all(model.token_limit for model in study.params.models.values())
    if can_ask and likely and has_limits and run.max_total_cost is None and run.max_cost is None:
        pause = round(max(_TIMES_THE_QUOTE * likely, _LEAST_PAUSE), 2)
        limit = f"It will ask again before it spends more than ${pause:,.2f}."
    note(f"{'This' if is_first else 'The rest'} will likely take {calls.likely:,.0f} calls, for {price}. {limit}")
    if can_ask and not confirm("Go on?", err=True):
        done = "nothing was asked. The study is made" if is_first else "stopped. Every reply is stored"
        raise UserError(f"{done}; run this again to {'start it' if is_first else 'go on'}.")
    return pause


def budget_so_far(study: Study, slug: str) -> Budget:
    """The model's budget, with all that has been spent on it."""
    model, store = study.params.models[slug], read_store(study.layout, slug)
    with naming(**model_in_params(slug)):
        budget = Budget(model, study.params.run, price_of(model), store.journal)
    budget.earlier = budget.total_of(store.bought())
    return budget


def dearest_call(study: Study, slug: str, budget: Budget) -> float:
    limit = study.params.models[slug].token_limit or 0
    return budget.worst(CallSize(limit, limit))
