"""Search for the cheapest recipe that meets a target.

Wordings are ranked on short inputs. Then recipes are tried from the cheapest up, each by a sequential test on items
that no choice has seen, leaving out those that the error per chunk rules out.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import ceil, inf, log
from statistics import fmean

from cotscope.protocols.recipe import Recipe, Wording
from cotscope.scores import FixFacts, Tried
from cotscope.search.chunk_errors import ChunkErrors
from cotscope.search.proposals import Proposer
from cotscope.search.sequential import SequentialTest
from cotscope.search.space import Space, rows_for
from cotscope.search.trials import Batch, Exhausted, Measure, Trial, Work

MOST_WORDINGS = 3
_FIRST_ITEMS, FIRST_ROWS = 16, 8
# Sizes up to this are measured in one round. None is measured past one at which more than this share of chunks fails.
_SMALL, _MOST_FAIL = 10, 0.5
# Each round in which wordings are ranked: its items, and how many wordings go on.
_RANKING_ROUNDS = ((12, 10), (20, 5), (32, 3))
# A rival's lead over the study's own wording, in standard errors. The best of many often gets the first by chance.
_SOME_LEAD, _CLEAR_LEAD = 2, 3.5
# The items of each further round, for rivals whose lead lies between those.
_DECIDING_ROUNDS = (64, 128)
# Votes and many calls an item are costly to try, so the error of their chunk size is first measured on more items.
_MANY_CALLS, _MORE_ITEMS = 10, 100
MOST_SAMPLED = _FIRST_ITEMS + _MORE_ITEMS + sum(items for items, _ in _RANKING_ROUNDS) + sum(_DECIDING_ROUNDS)
# Of recipes with votes whose prices lie within this factor, that which is quickest to confirm goes first.
_AS_CHEAP = 1.2
# Their items are costly, so they are also given up sooner: most of all one that is feared to miss the target.
_VOTES_FALSE_FAIL = 0.05, 0.35
# Wordings are ranked at the smallest size at which the first one errs this often.
_RANKING_ERROR = 0.3
# A search takes the items of this many faultless tests, and some more for choosing.
_LIKELY_TESTS, _LIKELY_CHOOSING, _SMALLEST_LIKELY_CHUNK = 2, 150, 2


@dataclass
class Test:
    """The test of one recipe on fresh items, with the batches that it has had so far."""

    recipe: Recipe
    rule: SequentialTest
    batches: list[Batch] = field(default_factory=list)

    @property
    def asked(self) -> int:
        return sum(batch.stop - batch.start for batch in self.batches)

    def result(self, trials: list[Trial]) -> Tried:
        right = sum(trial.chain.right for trial in trials)
        counts = right, len(trials) - right, self.asked == self.rule.most
        return tried_from(self.recipe, trials, self.rule.verdict(*counts), self.rule.interval(*counts))


class FixSearch:
    """One search for a fix.

    `facts` holds what is known at any time, also when the budget ends the search.
    """

    def __init__(self, measure: Measure, space: Space, proposer: Proposer | None = None) -> None:
        self.facts = FixFacts(length=space.length, target=space.target, largest_chunk=space.sizes[0])
        self.surveys: dict[Recipe, list[Batch]] = {}
        """The batches that were run at the full length for choosing."""
        self.tests: list[Test] = []
        """Those of `facts.tried`."""
        self.comparisons: dict[str, Batch] = {}
        """By name, batches that were run on the same fresh rows, to be set against each other."""
        self._measure, self._space, self._proposer = measure, space, proposer
        self._errors = ChunkErrors(space.length)
        self._used: Counter[Recipe] = Counter()
        self._failed: list[Trial] = []
        self._largest: dict[Wording, int] = {}
        self._price_to_beat = inf

    @staticmethod
    def likely_work(space: Space, length: int, horizon: float) -> Work:
        """A rule of thumb from simulations, for items of this many steps and a model with this horizon."""
        items = _LIKELY_TESTS * min(space.test.fewest_for(space.test.target), space.rows or inf) + _LIKELY_CHOOSING
        # If a call's risk grows with the square of its steps, chunks of this size fail half as often as they may.
        size = max(_SMALLEST_LIKELY_CHUNK, (1 - space.test.target) * horizon**2 / (2 * log(2) * length))
        return Work(items * ceil(length / size), items * length)

    @property
    def recipes(self) -> list[Recipe]:
        """Those that have gone on to fresh items."""
        return [test.recipe for test in self.tests]

    async def run(self) -> None:
        space = self._space
        fewest = SequentialTest.fewest_for(space.test.target)
        if space.test.most < fewest:
            self.facts.items_needed = rows_for(fewest)
        try:
            await self._search()
        except Exhausted:
            self.facts.exhausted = True
            last = self.recipes[-1] if self.recipes else Recipe(space.wordings[0], space.length)
            self.facts.further_calls = 4 * fewest * -(-space.length // (last.chunk_size or 1)) * last.votes
            raise

    async def _search(self) -> None:
        space = self._space
        if not await self._confirm(space.recipe(space.wordings[0], space.sizes[0])):
            await self._race(await self._survey_wordings())

    async def _survey_wordings(self) -> list[Wording]:
        """The wordings that are worth a race, each with its error and price measured at the sizes that may serve."""
        own = self._space.wordings[0]
        survey = self._survey_upwards if self._space.rows is None else self._survey_rows
        await survey([own])
        wordings = await self._rank_wordings()
        await survey([wording for wording in wordings if wording != own])
        return wordings

    async def _race(self, wordings: list[Wording]) -> bool:
        """Test their recipes from the cheapest up. Gives whether one of them ended the search."""
        space = self._space
        while recipe := self._cheapest_left(wordings):
            single = recipe._replace(votes=1)
            if (
                (recipe.votes > 1 or self._errors.calls(recipe) >= _MANY_CALLS)
                and not space.rows
                and self._errors.of(single).chunks < _MORE_ITEMS
                and self._used[single] < _MORE_ITEMS
            ):
                await self._sample([single], _MORE_ITEMS)
            elif await self._confirm(recipe):
                return True
        return False

    def _sampled_length(self, recipe: Recipe) -> int | None:
        """That of the drawn items on which a recipe is measured for choosing."""
        return recipe.chunk_size

    async def _survey_upwards(self, wordings: list[Wording]) -> None:
        """Until most chunks fail. Past that size replies tend to run on to the token limit, and cost the most."""
        sizes, errors = self._space.sizes[::-1], self._errors
        small = max(1, sum(size <= _SMALL for size in sizes))
        for group in [sizes[:small], *([size] for size in sizes[small:])]:
            wordings = [wording for wording in wordings if wording not in self._largest]
            if not wordings:
                return
            recipes = [Recipe(wording, size) for wording in wordings for size in group]
            await self._sample([recipe for recipe in recipes if recipe not in self.recipes], _FIRST_ITEMS)
            for wording in wordings:
                seen = [errors.of(Recipe(wording, size)).error for size in sizes if size <= group[-1]]
                if min(seen) <= _MOST_FAIL < seen[-1]:
                    self._largest[wording] = group[-1]

    async def _survey_rows(self, wordings: list[Wording]) -> None:
        """Rows are costly, so sizes go down only until some come right, or a cheaper recipe already looks good."""
        for wording in wordings:
            carries = wording.carry or self._space.own_carry
            for size in self._space.sizes:
                recipe = self._space.recipe(wording, size)
                (trials,) = await self._sample([recipe], FIRST_ROWS)
                accuracy = fmean(trial.chain.right for trial in trials) if trials else 1
                if size == 1 and wording == self._space.wordings[0] and not carries:
                    self.facts.single_steps = accuracy
                is_enough = accuracy > _RANKING_ERROR or self._errors.price(recipe) > self._price_to_beat
                if is_enough and size < self._space.length:
                    break

    async def _rank_wordings(self) -> list[Wording]:
        """The study's own wording, and the others that are shown to be better, if any are.

        Proposed carries all go on, since each may work at another size.
        """
        space, own = self._space, self._space.wordings[0]
        proposed = []
        if self._proposer and self._failed:
            proposed = await self._proposer.wordings(self._failed, own.layout)
            self.facts.proposed = len(proposed)
        carries = [wording for wording in proposed if wording.carry]
        rivals = [*space.wordings[1:], *(wording for wording in proposed if not wording.carry)]
        seen = [size for size in space.sizes if self._errors.of(Recipe(own, size)).chunks]
        erring = [size for size in seen if space.rows or self._errors.of(Recipe(own, size)).error >= _RANKING_ERROR]
        size = min(erring, default=space.sizes[0])

        def error(wording: Wording) -> float:
            return self._errors.of(Recipe(wording, size)).error

        for items, places in _RANKING_ROUNDS if rivals else ():
            await self._sample([Recipe(wording, size) for wording in [own, *rivals]], items)
            rivals = sorted(rivals, key=lambda wording: (error(wording), self._errors.price(Recipe(wording, size))))[
                :places
            ]
        better = await self._shown_to_be_better(rivals, size)
        return [own, *better[: MOST_WORDINGS - 1], *carries]

    async def _shown_to_be_better(self, rivals: list[Wording], size: int) -> list[Wording]:
        """Each wording that goes on has all its recipes tested, so a doubtful one is first measured further."""
        own = Recipe(self._space.wordings[0], size)

        def lead(wording: Wording) -> float:
            return self._errors.of(Recipe(wording, size)).lead_over(self._errors.of(own))

        for items in _DECIDING_ROUNDS:
            doubtful = [Recipe(wording, size) for wording in rivals if _SOME_LEAD < lead(wording) < _CLEAR_LEAD]
            if doubtful:
                await self._sample([own, *doubtful], items)
        return [wording for wording in rivals if lead(wording) > _SOME_LEAD]

    def _cheapest_left(self, wordings: list[Wording]) -> Recipe | None:
        """Votes wait until the same chunks have been measured without them."""
        errors, target = self._errors, self._space.test.target
        left = [
            recipe
            for wording in wordings
            for size in self._space.sizes_for(wording)
            if size <= self._largest.get(wording, size)
            for votes in range(1, self._space.most_votes(wording, size) + 1)
            if (recipe := self._space.recipe(wording, size, votes)) not in self.recipes
            and (votes == 1 or errors.of(recipe._replace(votes=1)).chunks)
            and errors.hoped_accuracy(recipe) >= target + (1 - target) / 3
        ]
        left.sort(key=errors.price)
        if not left or left[0].votes == 1:
            return next(iter(left), None)
        near = [one for one in left if one.votes > 1 and errors.price(one) <= _AS_CHEAP * errors.price(left[0])]
        return min(
            near, key=lambda one: errors.calls(one) * self._space.test.items_to_pass(errors.feared_accuracy(one))
        )

    async def _sample(self, recipes: list[Recipe], items: int) -> list[list[Trial]]:
        """More items for choosing: inputs of one chunk where items are drawn, and otherwise whole rows."""
        space, used = self._space, self._used
        batches = [
            Batch(
                recipe,
                None if space.rows else self._sampled_length(recipe),
                used[recipe],
                min(space.choosing, used[recipe] + items),
            )
            for recipe in recipes
        ]
        results = await self._measure(batches)
        for batch, trials in zip(batches, results, strict=True):
            used[batch.recipe] = batch.stop
            self._take(batch.recipe, trials)
            if trials and batch.length in (None, space.length):
                self.surveys.setdefault(batch.recipe, []).append(batch)
        return results

    async def _confirm(self, recipe: Recipe) -> bool:
        """Whether the search is over: the recipe is confirmed, or is faultless on rows too few to confirm anything."""
        space, rule, trials = self._space, self._space.test, list[Trial]()
        if recipe.votes > 1:
            rule = replace(rule, false_fail=_VOTES_FALSE_FAIL[self._errors.feared_accuracy(recipe) < rule.target])
        first, test = space.choosing + (0 if space.rows else len(self.tests) * rule.most), Test(recipe, rule)
        self.tests.append(test)
        verdict, right = "open", 0
        while verdict == "open" and test.asked < rule.most:
            stop = min(rule.most, test.asked + max(1, rule.next_items(right, len(trials) - right)))
            batch = Batch(recipe, None if space.rows else space.length, first + test.asked, first + stop)
            (more,) = await self._measure([batch])
            self._take(recipe, more)
            test.batches.append(batch)
            trials += more
            right = sum(trial.chain.right for trial in trials)
            if trials:
                self.facts.tried[len(self.tests) - 1 :] = [test.result(trials)]
                verdict = self.facts.tried[-1].verdict
        self._errors.learn_from_votes(recipe)
        self.facts.systematic = self._errors.systematic
        return (
            verdict == "confirmed" or not trials or bool(self.facts.items_needed and right >= rule.target * len(trials))
        )

    def _take(self, recipe: Recipe, trials: list[Trial]) -> None:
        if trials:
            self._errors.add(recipe, trials)
            self._failed += [trial for trial in trials if trial.shown]


def surveyed(recipe: Recipe, trials: list[Trial], rule: SequentialTest) -> Tried:
    """A recipe on the items that are for choosing, which can confirm nothing."""
    right = sum(trial.chain.right for trial in trials)
    return tried_from(recipe, trials, "open", rule.interval(right, len(trials) - right, ended=False))


def tried_from(recipe: Recipe, trials: list[Trial], verdict: str, interval: tuple[float, float]) -> Tried:
    dollars = [trial.dollars for trial in trials if trial.dollars is not None]
    lengths = [trial.row_length for trial in trials if trial.row_length is not None]
    each = recipe.wording.each
    return Tried(
        chunk_size=recipe.chunk_size or 0,
        votes=recipe.votes,
        template=recipe.wording.template,
        layout=recipe.wording.layout,
        carry=recipe.wording.carry.name if recipe.wording.carry else None,
        condition=recipe.condition,
        each=str(each) if each else None,
        echo=each.echo if each else None,
        examples=len(each.examples) if each else None,
        verdict=verdict,
        items=len(trials),
        accuracy=fmean(trial.chain.right for trial in trials),
        low=interval[0],
        high=interval[1],
        calls=fmean(trial.calls for trial in trials),
        tokens=fmean(trial.tokens for trial in trials),
        cost=fmean(dollars) if len(dollars) == len(trials) else None,
        reasoning_tokens=fmean(trial.reasoning_tokens for trial in trials),
        mean_length=fmean(lengths) if lengths else None,
    )
