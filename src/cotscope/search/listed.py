"""Search for a fix among a few listed recipes: a conversation's policies, or a puzzle's moves a call.

Neither can be measured on short inputs, so each is first run on a few whole items.
"""

from collections.abc import Iterable, Sequence

from cotscope.protocols import parse_condition
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.search.fix import FixSearch

_FIRST_ITEMS = 8
_TURNS = {"window": (2, 4, 8, 16, 32, 64, 128, 256, 512), "trim": (1, 4, 16), "compact": (4, 8, 16, 32, 64)}
_MOVES = (500, 200, 100, 50, 20, 10, 5, 2, 1)


def policies_for(wording: Wording, length: int, has_tools: bool, own: Iterable[str]) -> list[list[Recipe]]:
    """One stage, of those that shorten a transcript of this many turns and the experiment's `own`."""
    ours = [
        f"{name}-{turns}"
        for name, sizes in _TURNS.items()
        for turns in sizes
        if turns < length and (has_tools or name != "trim")
    ]
    names = dict.fromkeys(["whole", *ours, *own])
    return [[Recipe(wording, parse_condition(name).turns or length, condition=name) for name in names]]


def moves_for(wordings: Sequence[Wording], most: int) -> list[list[Recipe]]:
    """A stage for each number of moves a call, from the most down, since fewer calls cost less."""
    sizes = [most, *(size for size in _MOVES if size < most)]
    return [[Recipe(wording, size) for wording in wordings] for size in sizes]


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
