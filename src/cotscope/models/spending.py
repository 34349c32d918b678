"""What a whole study has spent, for `max_total_cost` and `max_total_calls`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from cotscope.core.params import Model, Run
from cotscope.files import Layout
from cotscope.models.budget import Budget
from cotscope.models.prices import price_of
from cotscope.store import Store
from cotscope.store.ledger import Spent
from cotscope.store.opening import read_store, slugs_asked, wait_for_lock


@contextmanager
def whole_study(
    layout: Layout, models: Mapping[str, Model], run: Run, slug: str, store: Store, budget: Budget
) -> Iterator[None]:
    """Tell this model's budget what all models have spent, and keep the others from spending meanwhile."""
    if run.max_total_calls is None and run.max_total_cost is None:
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
