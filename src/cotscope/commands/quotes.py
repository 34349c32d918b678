"""Say what a run is likely to cost and what its cap is, and at a terminal ask before it starts."""

import sys

from typer import confirm

from cotscope.errors import UserError, model_in_params, naming, note
from cotscope.models.budget import Budget, CallSize
from cotscope.models.prices import price_of
from cotscope.store.opening import read_store
from cotscope.study import Study
from cotscope.sweep.plan.estimates import Range, plan


def agree_on_price(study: Study) -> None:
    """The estimate is that of `cotscope plan`. Where nothing is left to ask, nothing is said."""
    estimates, run = plan(study), study.params.run
    calls, costs = Range.total(one.calls for one in estimates), [one.cost for one in estimates if one.cost]
    if not calls.high:
        return
    is_priced = len(costs) == len(estimates)
    price = f"about ${Range.total(costs).likely:,.2f}" if is_priced else "an unknown price (see --price)"
    limit = "--max-cost or --max-calls sets a cap."
    if run.max_total_cost is not None:
        limit = f"It will not spend more than ${run.max_total_cost:g}."
    elif run.max_total_calls is not None:
        limit = f"It will not make more than {run.max_total_calls:,} calls."
    spending = f"for {price}; a model that reasons costs more"
    if all(model.is_local for model in study.params.models.values()):
        spending = "to a model on this machine, which cost only time"
    doubt = (
        " A search's size is only a guess, which may be off severalfold."
        if any(one.searches for one in estimates)
        else ""
    )
    note(f"This will likely take {calls.likely:,.0f} calls, {spending}.{doubt} {limit}")
    if sys.stdin.isatty() and sys.stderr.isatty() and not confirm("Go on?", err=True):
        raise UserError("nothing was asked. The study is made; run this again to start it.")


def is_at_its_cap(study: Study, slug: str) -> bool:
    """Whether the model's next call might not fit."""
    model, store = study.params.models[slug], read_store(study.layout, slug)
    with naming(**model_in_params(slug)):
        budget = Budget(model, study.params.run, price_of(model), store.journal)
    budget.earlier = budget.total_of(store.bought())
    limit = model.token_limit or 0
    return bool(budget.exceeded(budget.worst(CallSize(limit, limit))))
