"""Search for how many rows fit into a call, where each row is an element with a truth of its own.

The first rows give the examples, the next ones choose among recipes, and the rest confirm one. Unless the user has set
a target, a recipe must stay within a margin of one row a call, on the same rows and with the same examples.
"""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import count
from math import ceil, lcm
from statistics import fmean

from cotscope.cost import Cost, comparable
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.scores import FixFacts, Tried
from cotscope.search.each import BASELINE
from cotscope.search.elements import with_chosen_examples
from cotscope.search.fix import FixSearch, tried_from
from cotscope.search.space import Space
from cotscope.search.trials import Batch, Trial, Work
from cotscope.tasks.each_form import Each

_SIZES = (100, 50, 25, 10, 5)
# With fewer calls than this, too little is known of how whole calls go wrong.
_FEWEST_CALLS = 12
_FOR_EXAMPLES, _FOR_CHOOSING, _FOR_CONFIRMING = 100, 200, 1500
# Each row goes alone once, and some twice. Each then goes into a few larger calls.
_CALLS_A_ROW, _SENDINGS_A_ROW = 1.4, 4
_MOST_TESTS = 3
# A bound that is this much further out than a 95% interval's keeps three tests to a 5% chance of one false pass.
_FOR_THREE_TESTS = 2.13 / 1.96


class RowsSearch(FixSearch):
    """Goes through the recipes from the cheapest up, and tests those that look good enough."""

    @staticmethod
    def likely_work(space: Space, length: int, horizon: float) -> Work:
        rows = min(space.rows or 0, _FOR_EXAMPLES + _FOR_CHOOSING + _FOR_CONFIRMING)
        return Work(_CALLS_A_ROW * rows, _SENDINGS_A_ROW * rows)

    async def _search(self) -> None:
        space = self._space
        if space.each is None or space.rows is None:
            raise TypeError("only rows that are elements can share a call")
        self.facts.margin, self.facts.items_needed = space.margin, None
        largest = min(space.max_chunk or _SIZES[0], max(_SIZES[-1], (space.rows - space.choosing) // _FEWEST_CALLS))
        self._sizes = [size for size in _SIZES if size <= largest] or [largest]
        # No call holds both rows that choose and rows that confirm.
        step = lcm(*self._sizes)
        first_fresh = min(step * ceil(min(space.choosing, _FOR_EXAMPLES + _FOR_CHOOSING) / step), space.rows // 2)
        self._choosing = min(_FOR_EXAMPLES, first_fresh // 2), first_fresh
        self._fresh = first_fresh, min(space.rows, first_fresh + _FOR_CONFIRMING)
        each, alone = await self._choose_examples(space.each)
        await self._run_fresh(BASELINE, _alone(each))
        await self._test_from_the_cheapest_up(each, alone)

    async def _choose_examples(self, own: Each) -> tuple[Each, list[Trial]]:
        """Chosen examples are kept if one row a call does better with them. Also gives those trials."""
        (first,) = await self._measure([Batch(_alone(own), None, 0, self._choosing[0])])
        rivals = list(dict.fromkeys([own, with_chosen_examples(own, first)]))
        results = await self._measure([Batch(_alone(each), None, *self._choosing) for each in rivals])
        return max(zip(rivals, results, strict=True), key=lambda pair: _accuracy(pair[1]))

    async def _test_from_the_cheapest_up(self, each: Each, alone: list[Trial]) -> None:
        """A recipe waits under the least that it could cost, and again under its price once that is measured."""
        space, order = self._space, count()
        goal = _accuracy(alone) - space.margin if space.margin else space.target
        first = Recipe(Wording.of_each(each), self._sizes[0])
        waiting, seen, accuracies = [(0.0, next(order), first)], {first}, dict[Recipe, float]()
        while waiting and len(self.facts.tried) < _MOST_TESTS:
            price, _, recipe = heappop(waiting)
            if space.margin and price > 1:
                break
            if recipe not in accuracies:
                (trials,) = await self._measure([Batch(recipe, None, *self._choosing)])
                accuracies[recipe] = _accuracy(trials)
                heappush(waiting, (_price_beside(trials, alone), next(order), recipe))
            elif accuracies[recipe] >= goal and await self._test(recipe):
                return
            else:
                for factor, dearer in (pair for pair in self._next_after(recipe) if pair[1] not in seen):
                    seen.add(dearer)
                    heappush(waiting, (factor * price, next(order), dearer))
        if not self.facts.tried:
            # Nothing looked good enough. The answer then says how far the best falls short.
            await self._test(max(accuracies, key=accuracies.__getitem__))

    def _next_after(self, recipe: Recipe) -> Iterator[tuple[int, Recipe]]:
        """The recipes that are one step more careful, each with the least factor by which it costs more."""
        each, space = recipe.wording.each, self._space
        sizes = self._sizes if space.margin else [*self._sizes, 1]
        for size in [size for size in sizes if size < (recipe.chunk_size or 1)][:1]:
            yield 1, space.recipe(recipe.wording, size, recipe.votes)
        if each and not each.echo and recipe.chunk_size != 1:
            yield 1, recipe._replace(wording=Wording.of_each(each, echo=True))
        elif recipe.votes == 1 and space.samples_differ:
            yield 2, recipe._replace(votes=2)

    async def _test(self, recipe: Recipe) -> bool:
        """Whether it is confirmed."""
        trials = await self._run_fresh(f"test {len(self.facts.tried) + 1}", recipe)
        if trials:
            self.facts.tried.append(result_on_rows(recipe, trials, self._baseline, self.facts))
        return not trials or self.facts.tried[-1].verdict == "confirmed"

    async def _run_fresh(self, name: str, recipe: Recipe) -> list[Trial]:
        batch = Batch(recipe, None, *self._fresh)
        (trials,) = await self._measure([batch])
        self.comparisons[name] = batch
        if name == BASELINE:
            self._baseline = trials
        return trials


def result_on_rows(recipe: Recipe, trials: list[Trial], baseline: Sequence[Trial], facts: FixFacts) -> Tried:
    """A recipe's accuracy, and its gap to one row a call, with intervals that allow for rows which shared a call."""
    # SciPy takes longer to import than most sweeps need to start.
    from cotscope.statistics import gap_in_groups, share_in_groups

    calls = [trial.first_call for trial in trials]
    right = share_in_groups([trial.chain.right for trial in trials], calls)
    alone = {trial.chain.item_id: trial.chain.right for trial in baseline}
    paired = [one for one in trials if one.chain.item_id in alone]
    rights = [one.chain.right for one in paired], [alone[one.chain.item_id] for one in paired]
    gap = gap_in_groups(*rights, [one.first_call for one in paired]) if paired else None
    judged, goal = (gap, -facts.margin) if facts.margin else (right, facts.target)
    verdict = "rejected" if judged and judged.high < goal else "open"
    is_enough = len(set(calls)) >= _FEWEST_CALLS
    if judged and is_enough and judged.value - _FOR_THREE_TESTS * (judged.value - judged.low) >= goal:
        verdict = "confirmed"
    tried = tried_from(recipe, trials, verdict, (right.low, right.high))
    return tried.model_copy(update={"gap": gap and (gap.value, gap.low, gap.high), "mean_length": None})


def _alone(each: Each) -> Recipe:
    return Recipe(Wording.of_each(each), 1)


def _accuracy(trials: Sequence[Trial]) -> float:
    return fmean(trial.chain.right for trial in trials) if trials else 1.0


def _price_beside(trials: Sequence[Trial], alone: Sequence[Trial]) -> float:
    """As a share of the price of one row a call."""
    prices = comparable([Cost(one.dollars, one.tokens, one.calls) for one in (*trials, *alone)])
    return fmean(prices[: len(trials)]) / fmean(prices[len(trials) :]) if trials and alone else 0.0
