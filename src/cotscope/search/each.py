"""Search for a fix on a task's own lists, with one result for each element raced against chunks and notes."""

from collections.abc import Sequence
from statistics import fmean

from cotscope.protocols.recipe import Recipe, Wording
from cotscope.scores import StateControl
from cotscope.search.elements import with_chosen_examples
from cotscope.search.fix import FIRST_ROWS, FixSearch
from cotscope.search.trials import Batch, Trial
from cotscope.tasks.each_form import Each

BASELINE, BY_CODE, BY_THE_MODEL = "baseline", "code keeps the state", "the model keeps the state"
_COMPARED_ROWS = 24
# A recipe that is right less often than this shows nothing about who should keep the state.
_WORTH_A_CONTROL = 0.5


class EachSearch(FixSearch):
    """A proposer is asked for an `each` only if the task has none, and nothing else is confirmed."""

    async def _search(self) -> None:
        space = self._space
        if await self._confirm(space.recipe(space.wordings[0], space.sizes[0])):
            return
        forms = await self._survey_forms(space.each) if space.each else []
        is_over = await self._race([*await self._survey_wordings(), *forms])
        if not is_over and not space.each and self._proposer:
            eaches = await self._proposer.eaches()
            self.facts.proposed = (self.facts.proposed or 0) + len(eaches)
            await self._race([form for each in eaches for form in await self._survey_forms(each)])
        await self._compare()

    async def _confirm(self, recipe: Recipe) -> bool:
        """The cause is tested once any `each` does well, since the budget may not last to the end of the race."""
        is_over = await super()._confirm(recipe)
        if not self.comparisons:
            await self._compare()
        return is_over

    async def _survey_forms(self, each: Each) -> list[Wording]:
        """Choose the examples. Then try ever smaller calls, with and without an echo, until some rows come right."""
        space = self._space
        sizes = space.sizes_for(Wording.of_each(each))
        first = space.recipe(Wording.of_each(each, echo=True), sizes[0])
        (trials,) = await self._sample([first], FIRST_ROWS)
        chosen = with_chosen_examples(each, trials)
        forms = [Wording.of_each(chosen), Wording.of_each(chosen, echo=True)]
        for size in sizes:
            recipes = list(dict.fromkeys(space.recipe(form, size) for form in forms))
            found = {first: trials} if first in recipes else {}
            new = [recipe for recipe in recipes if recipe not in found]
            # The rows that the examples came from would flatter them.
            self._used.update(dict.fromkeys(new, self._used[first] * (chosen != each)))
            found |= zip(new, await self._sample(new, FIRST_ROWS), strict=True)
            good = [recipe for recipe, its in found.items() if not its or _accuracy(its) >= space.test.target]
            if good:
                self._price_to_beat = min(self._price_to_beat, *map(self._errors.price, good))
                break
        return forms

    async def _compare(self) -> None:
        """Run the user's own prompt, and the control for the state, on the first fresh rows of the best `each`."""
        tested = [pair for pair in zip(self.tests, self.facts.tried, strict=False) if pair[0].recipe.wording.each]
        test, tried = max(tested, key=lambda pair: pair[1].low, default=(None, None))
        each = test and test.recipe.wording.each
        if not (test and tried and each and each.combine) or tried.accuracy < _WORTH_A_CONTROL:
            return
        recipes = {BASELINE: Recipe(self._space.wordings[0]._replace(carry=None))}
        # A joined list or a last result leaves the model nothing to work out.
        if each.combine.operation not in ("join", "last"):
            recipes[BY_CODE] = test.recipe._replace(votes=1)
            recipes[BY_THE_MODEL] = Recipe(Wording.of_each(each, model_keeps_state=True), test.recipe.chunk_size)
        start = test.batches[0].start
        stop = start + min(_COMPARED_ROWS, test.asked)
        batches = {name: Batch(recipe, None, start, stop) for name, recipe in recipes.items()}
        await self._measure(list(batches.values()))
        self.comparisons |= batches


def state_control(by_code: Sequence[Trial], by_the_model: Sequence[Trial]) -> StateControl:
    """Only rows count on which the model's state could be read, so that a fault of form is not taken for a slip."""
    code_is_right = {trial.chain.item_id: trial.chain.right for trial in by_code}
    read = [one.chain for one in by_the_model if one.chain.outcome in ("correct", "wrong")]
    pairs = [(code_is_right[one.item_id], one.right) for one in read if one.item_id in code_is_right]
    return StateControl(by_code=[code for code, _ in pairs], by_the_model=[model for _, model in pairs])


def _accuracy(trials: Sequence[Trial]) -> float:
    return fmean(trial.chain.right for trial in trials)
