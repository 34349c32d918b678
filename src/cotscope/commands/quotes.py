"""Quote what a run will cost, narrow that by its first replies, and at a terminal ask before it starts."""

import sys
from contextlib import suppress
from typing import NamedTuple

from typer import confirm

from cotscope.errors import UserError, model_in_params, naming, note
from cotscope.models.budget import Budget, CallSize, OverBudget
from cotscope.models.prices import price_of
from cotscope.store.opening import read_store
from cotscope.study import Study
from cotscope.sweep import generate
from cotscope.sweep.plan.estimates import Range, plan

FIRST_REPLIES = 100
# About this many of them go to the conditions and probes, and the others to the search.
_FIRST_FOR_CAUSES = 40
# The ends of a quote, in multiples of the likely cost: before the first replies are in, and after.
_BLIND, _INFORMED = (0.25, 8.0), (0.6, 1.8)
# A run that may cost less than this is not narrowed.
_TRIFLE = 0.5


class Quote(NamedTuple):
    """What is left of a run. The real cost should lie within `cost`, which is None where no price is known."""

    calls: float
    cost: Range | None
    is_informed: bool

    @property
    def is_worth_narrowing(self) -> bool:
        return not self.is_informed and self.cost is not None and self.cost.high > _TRIFLE


def quote_for(study: Study, slug: str) -> Quote | None:
    """None where nothing is left to ask."""
    estimates, spent = plan(study), budget_so_far(study, slug).earlier
    calls, is_informed = Range.total(one.calls for one in estimates), spent.calls >= FIRST_REPLIES
    if not calls.high:
        return None
    costs = [one.cost for one in estimates if one.cost]
    if len(costs) < len(estimates):
        return Quote(calls.likely, None, is_informed)
    bounds, cap = Range.total(costs), study.params.run.max_total_cost
    most = bounds.high if cap is None else min(bounds.high, max(0, cap - spent.cost))
    likely, (below, above) = min(bounds.likely, most), _INFORMED if is_informed else _BLIND
    return Quote(calls.likely, Range(below * likely, likely, min(above * likely, most)), is_informed)


def buy_first_replies(study: Study, slug: str) -> None:
    """Some of every kind of call. The run needs them all, so they cost nothing extra."""
    params = study.params.model_copy(deep=True)
    estimates = {one.experiment: one for one in plan(study, afresh=True) if one.model == slug}
    for name, experiment in params.experiments.items():
        if experiment.items and not experiment.search and name in estimates:
            items = int(experiment.items * _FIRST_FOR_CAUSES / max(_FIRST_FOR_CAUSES, estimates[name].calls.likely))
            params.experiments[name] = experiment.model_copy(update={"items": max(1, items)})
    calls = FIRST_REPLIES - budget_so_far(study, slug).earlier.calls
    limits = params.run.model_copy(update={"max_calls": min(calls, params.run.max_calls or calls)})
    with suppress(OverBudget):
        generate(Study(params.model_copy(update={"run": limits}), study.layout), slug, None)


def agree_on_price(study: Study, quote: Quote, is_first: bool, agreed: float = 0) -> None:
    """Say the quote and the cap, and at a terminal ask unless the quote is within the dollars `agreed` on."""
    run, cost = study.params.run, quote.cost
    price = "an unknown price (see --price)"
    if cost:
        price = f"about ${cost.likely:,.2f} (${cost.low:,.2f} to ${cost.high:,.2f})"
    limit = "--max-cost or --max-calls sets a cap."
    if run.max_total_cost is not None:
        limit = f"It will not spend more than ${run.max_total_cost:g}."
    elif run.max_total_calls is not None:
        limit = f"It will not make more than {run.max_total_calls:,} calls."
    can_ask = sys.stdin.isatty() and sys.stderr.isatty()
    narrowing = f" The first {FIRST_REPLIES} replies will narrow that." if quote.is_worth_narrowing else ""
    which = "This" if is_first else "The rest"
    note(f"{which} will likely take {quote.calls:,.0f} calls, for {price}.{narrowing} {limit}")
    is_agreed = cost is not None and 0 < cost.high <= agreed
    if can_ask and not is_agreed and not confirm("Go on?", err=True):
        done = "nothing was asked. The study is made" if is_first else "stopped. Every reply is stored"
        raise UserError(f"{done}; run this again to {'start it' if is_first else 'go on'}.")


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
