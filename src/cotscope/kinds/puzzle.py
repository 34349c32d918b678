"""Puzzles: the model chooses the moves, and the task's checker judges each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import ceil
from typing import Any, cast

from cotscope.errors import UserError
from cotscope.grading.calls import Checked
from cotscope.grading.items import FirstWrong, Graded
from cotscope.kinds.base import CHUNKS, TaskKind
from cotscope.messages import estimate_tokens
from cotscope.params.sections import Experiment
from cotscope.parsing.values import to_json
from cotscope.protocols import SSQ, Condition, Procedure
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import Chain, Memory
from cotscope.protocols.problem import Call, Problem
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.replies import Ask, Reading
from cotscope.scores import ChainOutcome, KindWords
from cotscope.search.fix import FixSearch
from cotscope.search.listed import ListedSearch
from cotscope.tasks import Item, Template
from cotscope.tasks.items import sample_item
from cotscope.tasks.puzzles import NextMoves, Puzzle
from cotscope.traces.played import MovesVerdict, judge_moves

TRIES = 12
"""How often a chunk is sampled before its chain gives up."""
_MOST_VISITS = 3
# A chain ends after this many times the moves that are needed, and after this many more.
_MOST_TIMES_NEEDED, _SPARE_MOVES = 10, 100
_MOST_MOVES_A_PART = 100
_MOVES_TRIED = (500, 200, 100, 50, 20, 10, 5, 2, 1)


class CheckedState(Memory):
    """A call sees the state so far, and is asked for the next few moves. An illegal reply is discarded."""

    least_tries = TRIES

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._puzzle = cast(Puzzle[Any, Any], problem.task)
        self._moves: list[list[Any]] = []
        self._visits = Counter([to_json(self._state)])
        given = problem.item.input
        needed = self._puzzle.moves_needed(given) or _MOST_MOVES_A_PART * self._puzzle.length(given)
        self._most_moves = _MOST_TIMES_NEEDED * needed + _SPARE_MOVES

    def chunks(self, moves: int) -> Iterator[Chunk]:
        """Each is made once the last has been solved, for as long as the puzzle is not."""
        number = 1
        # A study asks even where the start is solved already, so that every item has a reply.
        while (number == 1 and not self.problem.began) or not self._puzzle.is_solved(self._state):
            yield Chunk(NextMoves(moves), number, len(self._moves), final=False)
            number += 1

    def first_sample(self) -> int:
        """Back at an earlier state, the stored reply would lead round the same circle."""
        return TRIES * (self._visits[to_json(self._state)] - 1)

    async def update(self, ask: Ask, call: Call) -> Call:
        if call.reading.failure:
            return call
        self._state = call.reading.value
        played = self._puzzle.play(call.state, call.reply.answer, call.chunk.part)
        self._moves += [move.values for move in played.written]
        self._visits[to_json(self._state)] += 1
        is_lost = self._visits[to_json(self._state)] > _MOST_VISITS or len(self._moves) > self._most_moves
        if is_lost and not self._puzzle.is_solved(self._state):
            return call._replace(reading=Reading(self._state, "wrong"))
        return call

    def steps_done(self, call: Call) -> int:
        return len(self._moves)

    def answer(self, last: Any) -> Any:
        return self._moves

    def place_of(self, call: Call) -> str:
        return f"chunk {call.chunk.number:,} (after {call.chunk.offset:,} moves)"

    def reason_for(self, call: Call) -> str | None:
        if call.reading.failure != "wrong":
            return None
        return "no reply was legal" if call.reading.value is None else "the moves go round in circles"


@dataclass
class GradedPuzzle(Graded):
    """An attempt at a puzzle. `moves` is the verdict on those of the call that its outcome rests on."""

    moves: MovesVerdict = field(kw_only=True)

    @property
    def failure(self) -> str | None:
        # A chain of legal moves fails only by going round in circles.
        return None if self.outcome == "correct" else self.moves.failure or "ran_on"

    @property
    def steps(self) -> int:
        """Where the puzzle cannot tell how many moves it takes, those that were written."""
        return super().steps or max(1, self.moves.written)

    @property
    def truth_in_prose(self) -> bool:
        return False


class PuzzleKind(TaskKind):
    task: Puzzle[Any, Any]
    words = KindWords(
        measured="{chains} chains, with {template}, {basis}",
        one_length="on {}-move puzzles",
        lengths="on puzzles of {} to {} moves",
        chunk_unit="move",
        in_chunks="ask for {chunk} a call and let the puzzle's checker discard illegal replies "
        "(the fix needs that checker)",
        no_controls="a puzzle has no list to cut, and so no controls",
        gain_without_controls="The checker helps: asked for {size} moves a call, with illegal replies discarded and "
        "sampled again, it gains {gain} at length {length}. The new samples alone could give that, so it does not "
        "show that shorter calls err less.",
        chunks_help="Having it redo illegal moves helps",
    )

    def check_protocol(self, condition: Condition) -> None:
        if condition.protocol.chunked and condition.protocol is not SSQ:
            raise UserError(
                f'"{condition}" cuts a list, but {self.task.name} is a puzzle. Its chunks are those of ssq-N.'
            )
        if condition.protocol is not SSQ:
            super().check_protocol(condition)

    def check_size(self, condition: Condition, shortest: int, items: Sequence[Item]) -> None:
        """Its chunks are counted in moves, of which any number can be asked for."""

    def can_write_examples(self, template: Template) -> bool:
        """Its templates need none."""
        return True

    def check_even_chunks(self) -> None:
        raise UserError("a puzzle is solved by cotscope.Solver, which samples again after an illegal move.")

    def procedure(self, condition: Condition, experiment: Experiment) -> Procedure:
        """Under `ssq-N`, each call is asked for an Nth of the moves that are needed."""

        async def in_chunks(problem: Problem, ask: Ask) -> Reading:
            moves = ceil(self._moves_for(problem.item.input) / condition.chunks)
            return await self.chain(problem, (), moves, votes=1).run(ask)

        if condition.protocol is SSQ:
            return Procedure(in_chunks, condition.chunks, most_tries=lambda problem: TRIES)
        return super().procedure(condition, experiment)

    @property
    def goes_in_chunks(self) -> bool:
        return True

    def chain(self, problem: Problem, given: Iterable[Any], chunk_size: int, votes: int) -> Chain:
        memory = CheckedState(problem)
        return Chain(memory, memory.chunks(chunk_size), votes)

    def likely_reply_tokens(self, item: Item, template: Template | None) -> float:
        """Each move is written once while the model works, and once more in its list."""
        return 2 * estimate_tokens(f"{to_json(list(self.task.example_move))},") * self._moves_for(item.input)

    def measured_chunks(self, problem: Problem) -> Sequence[Call]:
        return ()

    def as_searched(self, chain: ChainOutcome, length: int) -> ChainOutcome:
        """A search chooses sizes, so it steers by those, while the report counts moves."""
        return ChainOutcome(length, chain.outcome)

    def fix_search(self) -> type[FixSearch]:
        return ListedSearch

    def listed_recipes(
        self, wordings: Sequence[Wording], length: int, rows: Sequence[Item], own: list[str], experiment: Experiment
    ) -> list[list[Recipe]]:
        """A stage for each number of moves a call, from the most down, since fewer calls cost less."""
        inputs = [row.input for row in rows] or [sample_item(self.task, "sizes", length).input]
        needed = max(self.task.moves_needed(given) or length for given in inputs)
        most = min(needed, experiment.max_chunk or needed)
        sizes = [most, *(size for size in _MOVES_TRIED if size < most)]
        return [[Recipe(wording, size) for wording in wordings] for size in sizes]

    def evidence(self, lengths: list[int], is_local: bool, baseline: str | None) -> dict[str, Any]:
        return {"conditions": ["cot", "cot+moves", "cot+states", f"ssq-{CHUNKS}"]}

    def largest_chunk(self, chunk_size: int, longest_measured: int | None) -> int | None:
        """Its chunks are counted in moves, so the size of a puzzle does not say whether it was cut."""
        return chunk_size

    def longest_known(self, longest_measured: int) -> int | None:
        """The checker lets no wrong solution through, however long."""
        return None

    def grade(self, problem: Problem, reading: Reading, single_trace: bool = False) -> Graded:
        """Of several calls, the one that the outcome rests on is judged."""
        deciding = [number for number, call in enumerate(problem.calls) if call.reading == reading]
        number = deciding[-1] if deciding and not problem.results else len(problem.calls) - 1
        call = problem.calls[number]
        moves = judge_moves(self.task, call.state, call.reply, call.chunk.part, call.chunk.offset)
        is_illegal = moves.failure == "illegal_move"
        return GradedPuzzle(
            problem,
            reading,
            [Checked(call, None, None, None) for call in problem.calls],
            trace_read=True,
            steps_followed=moves.legal + is_illegal,
            first_wrong=FirstWrong(moves.legal + 1, "illegal_move", number, moves.line) if is_illegal else None,
            elements=self._moves_for(problem.item.input),
            can_be_guessed=False,
            moves=moves,
        )

    def view_of(self, graded: Graded) -> dict[str, Any]:
        """Marks the illegal move, or the last move before the reply stops."""
        moves = cast(GradedPuzzle, graded).moves
        call = graded.first_wrong.call if graded.first_wrong else len(graded.calls) - 1
        mark = {"step": moves.legal + 1, "kind": moves.failure, "call": call, "line": moves.line, "gap": None}
        return {"first_wrong": mark | {"text": moves.text, "span": moves.span}} if moves.text else {}

    def _moves_for(self, given: Any) -> int:
        return self.task.moves_needed(given) or self.task.length(given)
