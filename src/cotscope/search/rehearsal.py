"""What is left of a search for a fix, found by running it on imagined models that agree with the replies so far."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import isclose, log
from typing import NamedTuple

import numpy as np

from cotscope.core.scores import ChainOutcome
from cotscope.protocols.loop import most_samples
from cotscope.search.fix import FixSearch, Space
from cotscope.search.listed import ListedSearch
from cotscope.search.survival import Curve, Luck, accuracy_at, plausible_curves
from cotscope.search.trials import Batch, Trial

_REHEARSALS = 12
# Fewer chains than this say too little about a model. Its curve is then guessed, with horizons as shares of the length.
FEWEST_CHAINS = 12
_GUESSED_HORIZONS, _GUESSED_SHAPE = (0.25, 0.5, 1, 2), 2
# The share of a chunk's errors that its commonest wrong value may have. Votes are slow where errors agree.
_AGREEMENTS = (1.0, 0.5, 0.25)
_SHORT_CHUNK, _MANY_PROMPTS = 10, 10**9


class Work(NamedTuple):
    """Calls, and their steps all together."""

    calls: float = 0
    steps: float = 0

    @staticmethod
    def total(parts: Sequence["Work"]) -> "Work":
        return Work(sum(part.calls for part in parts), sum(part.steps for part in parts))

    def times(self, factor: float) -> "Work":
        return Work(factor * self.calls, factor * self.steps)


class Stage(NamedTuple):
    """What all rehearsals of a search share."""

    space: Space
    steps: int
    """Those of a whole item."""
    luck: Luck
    alphabet: int
    """How many elements there are, if they are few and equal prompts get equal replies. Otherwise 0."""
    rounds: Mapping[Batch, list[Trial]]
    """Those that are over. They come out as they did, and cost nothing more."""
    chains: Sequence[ChainOutcome]
    """What the imagined models must agree with."""
    price: Callable[[Work], float]


async def rehearse(stage: Stage) -> Work:
    """The mean of the middle half, since a few searches cost many times the usual.

    The imagined models are seeded, so the same replies give the same figure.
    """
    if len(stage.chains) >= FEWEST_CHAINS:
        curves = plausible_curves(stage.chains, stage.luck, _REHEARSALS)
    else:
        curves = [Curve(share * stage.steps, _GUESSED_SHAPE) for share in _GUESSED_HORIZONS]
    kind, spent = ListedSearch if stage.space.listed else FixSearch, []
    for seed, curve in enumerate(curves):
        model = _Imagined(stage, curve, seed)
        await kind(model.measure, stage.space).run()
        spent.append(Work.total(model.spent))
    quarter = len(spent) // 4
    middle = sorted(spent, key=stage.price)[quarter : len(spent) - quarter]
    return Work.total(middle).times(1 / len(middle))


class _Imagined:
    """A model whose calls err as the curve says, whatever the wording, and each on its own."""

    def __init__(self, stage: Stage, curve: Curve, seed: int) -> None:
        self.spent: list[Work] = []
        self._stage, self._curve, self._rng = stage, curve, np.random.default_rng(seed)
        # Among few states, errors cannot scatter.
        least = 1 / max(1, stage.luck.state_count - 1) if stage.luck.state_count else 0
        self._agreement = max(least, _AGREEMENTS[seed % len(_AGREEMENTS)])
        self._chunk = cache(self._error_and_samples)

    async def measure(self, batches: Sequence[Batch]) -> list[list[Trial]]:
        rounds = self._stage.rounds
        return [rounds[batch] if batch in rounds else self._trials(batch) for batch in batches]

    def _trials(self, batch: Batch) -> list[Trial]:
        stage, recipe, items = self._stage, batch.recipe, batch.stop - batch.start
        length = batch.length if batch.length and batch.length != stage.space.length else stage.steps
        # A conversation's policy is taken to go through its turns as summaries do, so many a call.
        chunks = -(-length // (recipe.chunk_size or length))
        error, samples = self._chunk(length / chunks, recipe.votes)
        item = Work(chunks, length).times(samples)
        self.spent.append(item.times(items))
        price, wrong_chunks = stage.price(item), self._rng.binomial(chunks, error, items).tolist()
        trials = {
            wrong: Trial(ChainOutcome(length, "wrong" if wrong else "correct"), 1, price, None, chunks, wrong)
            for wrong in set(wrong_chunks)
        }
        return [trials[wrong] for wrong in wrong_chunks]

    def _error_and_samples(self, steps: float, votes: int) -> tuple[float, float]:
        """Of one chunk. The right value and the commonest wrong one play like gamblers, until one has the lead."""
        risk = log(2) * (steps / self._curve.horizon) ** self._curve.shape
        right = min(1, float(accuracy_at(risk, self._stage.chains, self._stage.luck)))
        if votes == 1:
            return self._among_prompts(1 - right, steps), 1
        rival = self._agreement * (1 - right)
        lost = rival**votes / (rival**votes + right**votes)
        samples = votes**2 if isclose(right, rival) else votes * (1 - 2 * lost) / (right - rival)
        return lost, min(samples, most_samples(votes))

    def _among_prompts(self, error: float, steps: float) -> float:
        """Short chunks make few distinct prompts, and a model may happen to get all of those right."""
        stage = self._stage
        if not stage.alphabet or steps > _SHORT_CHUNK:
            return error
        prompts = min(_MANY_PROMPTS, round((stage.luck.state_count or stage.steps) * stage.alphabet**steps))
        return float(self._rng.binomial(prompts, error) / prompts)
