"""What is known of each wording at each chunk size, and what that predicts of a recipe that has not been tried."""

from collections import defaultdict
from dataclasses import dataclass
from math import sqrt
from statistics import fmean

from cotscope.cost import Cost, comparable
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.search.trials import Trial

# Before votes are tried, errors are taken to scatter: the commonest wrong value has this share of them.
_HOPED_AGREEMENT = 0.35
# Standard errors by which a prediction leans to the hopeful side, so that a good recipe is seldom pruned.
_HOPE, _HOPE_WITH_VOTES = 2.3, 0.7
# And by which one leans the other way, where a test that drags on would be costly.
_FEAR = 1.0


@dataclass
class ChunkCounts:
    """The chunks that one recipe has been tried on, how many were wrong, and their price."""

    chunks: int = 0
    wrong: float = 0
    price: float = 0

    @property
    def error(self) -> float:
        return self.wrong / max(1, self.chunks)

    def least_error(self, z: float = _HOPE) -> float:
        """A bound on a count, by Wilson and Hilferty's cube; with a negative `z`, the upper one."""
        count, spread = self.wrong + (z < 0), sqrt(1 - self.error if self.wrong >= 5 else 1)
        bound = count * max(0, 1 - 1 / (9 * count) - z * spread / (3 * sqrt(count))) ** 3 if count else 0
        return min(1.0, bound / max(1, self.chunks))

    def lead_over(self, other: "ChunkCounts") -> float:
        """By how many standard errors these chunks fail less often than the others."""
        pooled = ChunkCounts(self.chunks + other.chunks, self.wrong + other.wrong).error
        noise = sqrt(pooled * (1 - pooled) * (1 / max(1, self.chunks) + 1 / max(1, other.chunks)))
        return (other.error - self.error) / noise if noise else 0


class ChunkErrors:
    """The error and price of a chunk under each recipe that was tried, and what they predict of others."""

    def __init__(self, length: int) -> None:
        self.systematic: float | None = None
        """The share of errors that votes do not mend, once that is seen to be most of them."""
        self._length = length
        self._calls: dict[Recipe, ChunkCounts] = defaultdict(ChunkCounts)
        self._agreements = [(_HOPED_AGREEMENT, 1.0)]
        """What each recipe with votes showed, with its wrong chunks as the weight."""

    def of(self, recipe: Recipe) -> ChunkCounts:
        return self._calls.get(recipe) or ChunkCounts()

    def add(self, recipe: Recipe, trials: list[Trial]) -> None:
        calls, chunks = self._calls[recipe], sum(trial.chunks for trial in trials)
        if all(trial.wrong_chunks is not None for trial in trials):
            calls.wrong += sum(trial.wrong_chunks or 0 for trial in trials)
        else:
            # Only the final answers can be judged. Half an item keeps the estimate finite where all are wrong.
            accuracy = max(0.5, sum(trial.chain.right for trial in trials)) / len(trials)
            calls.wrong += chunks * (1 - accuracy ** (len(trials) / chunks))
        calls.chunks += chunks
        calls.price += sum(comparable([Cost(trial.dollars, trial.tokens, trial.calls) for trial in trials]))

    def learn_from_votes(self, recipe: Recipe) -> None:
        """Take in how much a rejected recipe's votes mended."""
        single, voted = self.of(recipe._replace(votes=1)), self.of(recipe)
        if recipe.votes == 1 or not 0 < single.error < 0.5 or not voted.wrong:
            return
        odds = voted.error / max(1e-9, 1 - voted.error)
        self._agreements.append((odds ** (1 / recipe.votes) * (1 - single.error) / single.error, voted.wrong))
        if single.error < 0.25 and voted.least_error() > 0.4 * single.least_error(-1):
            self.systematic = min(1.0, voted.error / single.error)

    def hoped_accuracy(self, recipe: Recipe) -> float:
        error = self.of(recipe._replace(votes=1)).least_error(_HOPE if recipe.votes == 1 else _HOPE_WITH_VOTES)
        return self._accuracy(recipe, error)

    def feared_accuracy(self, recipe: Recipe) -> float:
        return self._accuracy(recipe, self.of(recipe._replace(votes=1)).least_error(-_FEAR))

    def calls(self, recipe: Recipe) -> float:
        """For one item."""
        error = min(0.8, self.of(recipe._replace(votes=1)).error)
        samples = 1 if recipe.votes == 1 else recipe.votes / max(0.25, 1 - (1 + max(0.6, self._agreement)) * error)
        return self._chunks(recipe) * samples

    def price(self, recipe: Recipe) -> float:
        """For one item."""
        return self.calls(recipe) * self._chunk_price(recipe.wording, recipe.chunk_size or self._length)

    @property
    def _agreement(self) -> float:
        return min(1.0, fmean(*zip(*self._agreements, strict=True)))

    def _accuracy(self, recipe: Recipe, error: float) -> float:
        """If chunks err independently. A value that needs a lead of k loses as a gambler does who needs k wins."""
        if recipe.votes > 1:
            odds = (self._agreement * error / max(1e-9, 1 - error)) ** recipe.votes
            error = max(min(error, odds / (1 + odds)), error * (self.systematic or 0) / 2)
        return (1 - error) ** self._chunks(recipe)

    def _chunks(self, recipe: Recipe) -> int:
        return -(-self._length // (recipe.chunk_size or self._length))

    def _chunk_price(self, wording: Wording, size: int) -> float:
        """For a size that was not measured, on the line through the two nearest that were."""
        known = {
            recipe.chunk_size: calls.price / calls.chunks
            for recipe, calls in self._calls.items()
            if recipe.wording == wording and recipe.votes == 1 and recipe.chunk_size and calls.chunks
        }
        near = sorted(known, key=lambda other: abs(other - size))[:2]
        if size in known or len(near) < 2:
            return known[near[0]] if near else 1.0
        slope = (known[near[0]] - known[near[1]]) / (near[0] - near[1])
        return max(known[near[0]] + slope * (size - near[0]), 1.05 * known[near[0]] * size / near[0])
