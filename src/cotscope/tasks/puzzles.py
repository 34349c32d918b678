"""A puzzle: a task in which the model chooses the steps, and a checker judges each."""

from abc import abstractmethod
from collections.abc import Sequence, Sized
from copy import deepcopy
from functools import cached_property
from random import Random
from typing import Any, Generic, NamedTuple

from cotscope.errors import UserError, at
from cotscope.parsing.moves import WrittenMove, moves_in
from cotscope.parsing.values import Kind, to_json
from cotscope.replies import Reading, Reply
from cotscope.tasks.base import Task, Template
from cotscope.tasks.definition import Input, State
from cotscope.tasks.own_code import blaming, source_of

SOLVED = "solved"


class NextMoves(int):
    """A chunk of a puzzle: how many moves are asked for."""


class Played(NamedTuple):
    """How far a reply's moves go. `fault` says why the one after the `legal` ones is illegal, if it is."""

    written: list[WrittenMove]
    legal: int
    state: Any
    fault: str | None = None

    @property
    def gap(self) -> int | None:
        """The number of moves before some are left out, where that comes before any illegal move."""
        return next((at for at, move in enumerate(self.written[: self.legal + 1]) if move.after_a_gap), None)


class Puzzle(Task[Input], Generic[Input, State]):
    """A problem that any legal path from its start to a solved state answers. A move is a list of numbers or words.

    >>> class Reach(Puzzle[int, list[int]]):
    ...     name = "reach"
    ...     question = 'A state is [number, goal]. Make them equal. A move is ["add", 1] or ["times", 2].'
    ...     example_move = ("add", 1)
    ...
    ...     def instance(self, rng, length):
    ...         return length
    ...
    ...     def start_of(self, size):
    ...         return [0, 3 * size]
    ...
    ...     def move(self, state, move):
    ...         if move not in (["add", 1], ["times", 2]):
    ...             raise ValueError("there is no such move")
    ...         return [state[0] + 1 if move[0] == "add" else 2 * state[0], state[1]]
    ...
    ...     def is_solved(self, state):
    ...         return state[0] == state[1]
    >>> Reach().play([0, 3], "[[add, 1], [times, 2], [add, 1]]").state
    [3, 3]
    """

    example_move: Sequence[int | str]
    """Any move, legal or not. It shows the model, and our reader, how one is written."""
    step_unit = "move"
    length_unit = "part"
    lengths: Sequence[int | str] = (5,)
    diagnosed_length = 5
    first_searched_length = 2
    kind: Kind = str
    own_prompt_texts = {"example": ""}
    templates = {
        "moves": Template("only the move"),
        "states": Template("the move, and the whole state after it"),
    }

    @abstractmethod
    def start_of(self, given: Input) -> State: ...

    @abstractmethod
    def move(self, state: State, move: list[Any]) -> State:
        """The state after a move. Raises ValueError, saying why, for one that is illegal."""

    @abstractmethod
    def is_solved(self, state: State) -> bool: ...

    def moves_needed(self, given: Input) -> int | None:
        """About how many moves a solution takes, where that is known."""
        return None

    def length(self, given: Any) -> int:
        """The length that an instance was drawn at. By default it is the instance itself, or its number of parts."""
        if not isinstance(given, int | Sized):
            raise UserError("the puzzle needs `length(instance)`, which gives back the length that it was drawn at.")
        return given if isinstance(given, int) else len(given)

    def steps_needed(self, given: Input) -> int | None:
        return self.moves_needed(given)

    def kind_of_result(self, final: bool) -> Kind:
        return Any

    def truth(self, given: Input) -> str:
        return SOLVED

    def counts_as_right(self, value: Any, truth: Any) -> bool:
        """What is read from a reply is the state that its moves lead to."""
        return value is not None and value != SOLVED and self.is_solved(value)

    def is_same_answer(self, one: Any, other: Any) -> bool:
        return bool(one == other)

    def result_from(self, state: Any, part: Any, final: bool) -> Any:
        raise LookupError("any legal path is right")

    @cached_property
    def has_one_instance(self) -> bool:  # type: ignore[override]
        return len({to_json(self.instance(Random(seed), 6)) for seed in range(8)}) == 1

    @property
    def asks(self) -> str:  # type: ignore[override]
        return f"the list of your moves in order, such as [{to_json(list(self.example_move))}, …]"

    def show(self, value: Any) -> str:
        return value if isinstance(value, str) else to_json(value)

    def show_start(self, state: Any) -> str | None:
        return self.show(state)

    def present(self, given: Input) -> str:
        return f"State: {self.show(self.start_of(given))}"

    def laid_out_for(self, state: Any, part: Any, numbered: bool) -> str:
        wanted = "Give all the moves that solve it."
        if isinstance(part, NextMoves):
            moves = "move" if part == 1 else f"{part} moves"
            wanted = f"Give only the next {moves} towards the goal, or fewer if those solve it."
        return f"State: {self.show(state)}\n{wanted}"

    def role_of_call(self, part: Any, final: bool) -> str | None:
        return "moves" if isinstance(part, NextMoves) else None

    def reading_of(self, reply: Reply, state: Any, part: Any, final: bool) -> Reading:
        if reply.failure:
            return Reading(failure=reply.failure)
        played = self.play(state, reply.answer, part)
        if not (played.written or self.is_solved(state)):
            return Reading(failure="unparsed")
        return Reading(played.state, "wrong" if played.fault else None)

    def play(self, state: Any, text: str, part: Any = None) -> Played:
        """Make a reply's moves. Of a chunk's, those beyond the number asked for or beyond the goal are passed over."""
        is_chunk, state = isinstance(part, NextMoves), deepcopy(state)
        written = moves_in(text, self.example_move)[: part if is_chunk else None]
        with at(f"task {self.name}"), blaming(source_of(self)):
            for count, move in enumerate(written):
                if is_chunk and self.is_solved(state):
                    return Played(written[:count], count, state)
                if not move.values:
                    return Played(written, count, state, f"it is not of the form {to_json(list(self.example_move))}")
                try:
                    state = self.move(state, list(move.values))
                except ValueError as fault:
                    return Played(written, count, state, str(fault) or "it is illegal")
        return Played(written, len(written), state)
