"""Buy what a study's searches want, round after round."""

from collections.abc import Awaitable, Callable

from cotscope.errors import model_in_params, naming, note
from cotscope.models.budget import SearchSpent
from cotscope.session import Session
from cotscope.store.ledger import Spent
from cotscope.study import Shard
from cotscope.study.replay import Replay
from cotscope.study.searches.replay import MissingReplies, Pending, Searcher
from cotscope.study.searches.search import searches_of
from cotscope.sweep.failing import items_failed
from cotscope.sweep.live.shards import Sweep


async def replayed_searches(replay: Replay) -> tuple[list[Searcher], list[MissingReplies]]:
    """Each search as far as the store takes it, and what those want that cannot end."""
    searchers = [Searcher(replay, search, replay.store.failing()) for search in searches_of(replay.study, replay.slug)]
    lacking = []
    for searcher in searchers:
        try:
            await searcher.run()
        except Pending as pending:
            lacking.append(pending.needed)
    return searchers, lacking


def end_search(replay: Replay, needed: MissingReplies) -> None:
    replay.store.journal.ledger.give_up(needed.end_key, "a search's budget was spent")
    note(f"{needed.search}: the search's budget is spent. The report gives what is known so far.")


async def ask_proposer(replay: Replay, needed: MissingReplies, left: tuple[float, float]) -> Spent:
    """Its reply is stored with those of the model that it helps, and paid from that model's budget."""
    study = replay.study
    slug = needed.search.design.params.proposer or ""
    limits = study.params.run.model_copy(
        update=dict.fromkeys(("max_calls", "max_cost", "max_total_calls", "max_total_cost"))
    )
    with naming(**model_in_params(slug)):
        async with Session(study.params.models[slug], replay.store, limits, study.layout.root) as session:
            session.budget.allow(*left)
            await session.ask_for("proposal")(needed.proposal or [])
    return session.budget.spent


async def run_searches(replay: Replay, sweep: Sweep, work: Callable[[list[Shard]], Awaitable[None]]) -> None:
    """Run each search to its end, with `work` buying the shards of each round. Raises whatever stops the sweep."""
    session, ended = sweep.session, replay.store.failing()
    budget, room = session.budget, (0.0, 0.0)

    async def buy(needed: MissingReplies) -> None:
        nonlocal room
        # Tries that were billed without a reply are in no replay, but count for as long as this run lasts.
        room = min(room[0], needed.room[0]), min(room[1], needed.room[1])
        before = budget.spent
        with naming(experiment=f"experiments.{needed.search.experiment}"):
            budget.allow(*room)
        if needed.proposal:
            try:
                budget.spent = budget.spent.plus(await ask_proposer(replay, needed, budget.left()))
            except SearchSpent:
                session.gate.stop(budget.exceeded(float("inf")) or SearchSpent())
        else:
            cell = needed.shards[0].cell
            length = "" if needed.search.rows else f", at length {cell.length}"
            sweep.doing = f" · search on {cell.task}: {cell.condition}{length}"
            await work(needed.shards)
        room = room[0] - (budget.spent.calls - before.calls), room[1] - (budget.spent.cost - before.cost)
        if isinstance(sweep.failure, SearchSpent):
            end_search(replay, needed)
            ended.add(needed.end_key)
            session.gate.resume()
        elif sweep.failure:
            raise sweep.failure
        skip_or_raise(replay, sweep)

    for search in searches_of(replay.study, replay.slug):
        room = float("inf"), float("inf")
        searcher = Searcher(replay, search, ended, buy)
        await searcher.run()
        searcher.keep_choices()


def skip_or_raise(replay: Replay, sweep: Sweep) -> None:
    """A search can go on only once it is settled what becomes of the requests that keep failing."""
    if sweep.failed and not replay.study.params.run.skip_failing:
        raise items_failed(sweep.failed, skipping=False)
    replay.store.skipped.update(key for tally in sweep.tallies.values() for key in tally.given_up)
