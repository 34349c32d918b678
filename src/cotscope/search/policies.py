"""Search for the cheapest policy that meets a target. There are few, so each is first run on a few transcripts."""

from collections.abc import Iterable

from cotscope.protocols import parse_condition
from cotscope.protocols.recipe import Recipe
from cotscope.search.fix import FixSearch

_FIRST_ITEMS = 8
_TURNS = {"window": (2, 4, 8, 16, 32, 64, 128, 256, 512), "trim": (1, 4, 16), "compact": (4, 8, 16, 32, 64)}


def policies_for(length: int, has_tools: bool, own: Iterable[str]) -> list[str]:
    """Those that shorten a transcript of this many turns, and the experiment's `own`."""
    ours = [
        f"{name}-{turns}"
        for name, sizes in _TURNS.items()
        for turns in sizes
        if turns < length and (has_tools or name != "trim")
    ]
    return list(dict.fromkeys(["whole", *ours, *own]))


class PolicySearch(FixSearch):
    """One search for a conversation's fix."""

    async def _search(self) -> None:
        space, errors = self._space, self._errors
        recipes = [
            Recipe(space.wordings[0], parse_condition(name).turns or space.length, condition=name)
            for name in space.policies
        ]
        await self._sample(recipes, _FIRST_ITEMS)
        # With under four rows none is for choosing, and the order stays as it is.
        for recipe in sorted(recipes, key=lambda one: errors.of(one).price / max(1, errors.of(one).chunks)):
            if errors.of(recipe).least_error() <= 1 - space.test.target and await self._confirm(recipe):
                return

    def _sampled_length(self, recipe: Recipe) -> int | None:
        return self._space.length
