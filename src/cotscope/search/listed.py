"""Search for a fix among a few listed recipes: a conversation's policies, or a puzzle's moves a call.

Neither can be measured on short inputs, so each is first run on a few whole items.
"""

from cotscope.protocols.recipe import Recipe
from cotscope.search.fix import FixSearch

_FIRST_ITEMS = 8


class ListedSearch(FixSearch):
    """Goes through the stages in turn, and within each from the cheapest recipe up."""

    async def _search(self) -> None:
        space, errors = self._space, self._errors
        for recipes in space.listed:
            await self._sample(recipes, _FIRST_ITEMS)
            # With under four rows none is for choosing, and the order stays as it is.
            for recipe in sorted(recipes, key=lambda one: errors.of(one).price / max(1, errors.of(one).chunks)):
                if errors.of(recipe).least_error() <= 1 - space.test.target and await self._confirm(recipe):
                    return

    def _sampled_length(self, recipe: Recipe) -> int | None:
        return self._space.length
