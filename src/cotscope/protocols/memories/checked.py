"""A puzzle's memory: the state that its checker gives. An illegal reply is discarded, as a vote would discard it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, cast

from cotscope.core.replies import Ask, Reading
from cotscope.core.values import to_json
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import Chain, Memory
from cotscope.protocols.problem import Call, Problem
from cotscope.tasks.puzzles import NextMoves, Puzzle

TRIES = 12
"""How often a chunk is sampled before its chain gives up."""
_MOST_VISITS = 3
# A chain ends after this many times the moves that are needed, and after this many more.
_MOST_TIMES_NEEDED, _SPARE_MOVES = 10, 100
_MOST_MOVES_A_PART = 100


class CheckedState(Memory):
    """A call sees the state so far, and is asked for the next few moves."""

    least_tries = TRIES

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._puzzle = cast(Puzzle[Any, Any], problem.task)
        self._made = 0
        self._visits = Counter([to_json(self._state)])
        given = problem.item.input
        needed = self._puzzle.moves_needed(given) or _MOST_MOVES_A_PART * self._puzzle.length(given)
        self._most_moves = _MOST_TIMES_NEEDED * needed + _SPARE_MOVES

    def chunks(self, moves: int) -> Iterator[Chunk]:
        """Each is made once the last has been solved, for as long as the puzzle is not."""
        number = 1
        while number == 1 or not self._puzzle.is_solved(self._state):
            yield Chunk(NextMoves(moves), number, self._made, final=False)
            number += 1

    def first_sample(self) -> int:
        """Back at an earlier state, the stored reply would lead round the same circle."""
        return TRIES * (self._visits[to_json(self._state)] - 1)

    async def update(self, ask: Ask, call: Call) -> Call:
        if call.reading.failure:
            return call
        self._state = call.reading.value
        self._made += self._puzzle.play(call.state, call.reply.answer, call.chunk.part).legal
        self._visits[to_json(self._state)] += 1
        is_lost = self._visits[to_json(self._state)] > _MOST_VISITS or self._made > self._most_moves
        if is_lost and not self._puzzle.is_solved(self._state):
            return call._replace(reading=Reading(self._state, "wrong"))
        return call


def puzzle_chain(problem: Problem, moves: int, votes: int = 1) -> Chain:
    memory = CheckedState(problem)
    return Chain(memory, memory.chunks(moves), votes)
