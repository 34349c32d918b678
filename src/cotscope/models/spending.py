"""The cap that holds where none is set, and what a whole study has spent towards its total caps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from cotscope.errors import note
from cotscope.files import Layout
from cotscope.models.budget import Budget
from cotscope.models.prices import price_of
from cotscope.params.model import Model
from cotscope.params.sections import Run
from cotscope.params.urls import is_loopback
from cotscope.store import Store
from cotscope.store.ledger import Spent
from cotscope.store.opening import read_store, slugs_asked, wait_for_lock

DEFAULT_DOLLARS, DEFAULT_CALLS = 10, 20_000
_CAPS = {"max_cost", "max_calls", "max_total_cost", "max_total_calls"}


def default_cap(model: Model, total: bool) -> dict[str, int]:
    """As keys of `run`, for a whole study or for one run. A default never refuses a model.

    A model with no price gets a cap on its calls, or none if it is on this machine.
    """
    if model.is_local:
        return {}
    price, prefix = price_of(model), "max_total" if total else "max"
    if price:
        return {f"{prefix}_cost": DEFAULT_DOLLARS}
    return {} if all(map(is_loopback, model.base_url)) else {f"{prefix}_calls": DEFAULT_CALLS}


def cap_in_words(cap: Mapping[str, float]) -> str:
    ((key, amount),) = cap.items()
    return f"spend more than ${amount:g}" if key.endswith("cost") else f"make more than {amount:,} calls"


def limits_of_study(run: Run, model: Model, slug: str) -> Run:
    """A study whose params name no cap at all gets the default one, unless its model costs nothing."""
    cap = {} if run.model_fields_set & _CAPS else default_cap(model, total=True)
    if cap:
        note(f"{slug}: the whole study will not {cap_in_words(cap)}. To change that, set run.{next(iter(cap))}.")
    return run.model_copy(update=cap)


@contextmanager
def whole_study(layout: Layout, models: Mapping[str, Model], slug: str, store: Store, budget: Budget) -> Iterator[None]:
    """Tell this model's budget what all models have spent, and keep the others from spending meanwhile."""
    if budget.run.max_total_calls is None and budget.run.max_total_cost is None:
        yield
        return
    lock = wait_for_lock(layout, "whole.study", "Another run is spending this study's budget; waiting for it to end.")
    try:
        total = budget.total_of(store.bought())
        for other in slugs_asked(layout):
            if other != slug:
                total = total.plus(_spent_on(read_store(layout, other), models.get(other)))
        budget.earlier = total.plus(-budget.spent)
        yield
    finally:
        lock.release()


def _spent_on(store: Store, model: Model | None) -> Spent:
    """Of a model that has left params.yaml, only the replies that were stored with their cost can be priced."""
    price = price_of(model) if model else None
    return Budget(model or Model(name="gone"), Run(), price, store.journal).total_of(store.bought())
