"""Catch the faults of a user's puzzle before any call, by trying on it moves such as a model might write."""

import re
from copy import deepcopy
from random import Random
from typing import Any

from cotscope.errors import UserError
from cotscope.parsing.moves import moves_in
from cotscope.parsing.values import to_json
from cotscope.tasks.puzzles import Puzzle

_TRIES = 150
_NUMBERS = (-1, 0, 0, 1, 1, 2, 2, 3, 4, 5, 99)


def check_example_move(puzzle: Puzzle[Any, Any]) -> None:
    move = getattr(puzzle, "example_move", None)
    if not (isinstance(move, list | tuple) and move and all(type(part) in (int, str) for part in move)):
        raise UserError('the puzzle needs an `example_move`: a list of whole numbers or words, such as ["left", 2].')
    written = to_json([list(move)] * 2)
    if [one.values for one in moves_in(written, move)] != [list(move)] * 2:
        raise UserError(f"moves such as {written} cannot be read back. Use short words without # or quotes.")


def check_checker(puzzle: Puzzle[Any, Any], given: Any) -> None:
    rng, state = Random(0), puzzle.start_of(given)
    if puzzle.start_of(given) != state:
        raise UserError("is not deterministic: one instance gave two starts.")
    example = list(puzzle.example_move)
    words = [part for part in example if isinstance(part, str)]
    words += re.findall(r'"([\w-]+)"', f"{puzzle.question} {to_json(state)}")
    for number in range(_TRIES):
        numbers = rng.choice([_NUMBERS, list(map(int, re.findall(r"\d{1,9}", to_json(state)))) or _NUMBERS])
        drawn = [rng.choice(numbers) if isinstance(part, int) else rng.choice([*words, "other"]) for part in example]
        move = drawn if number else example
        after, again = (_outcome(puzzle, state, move) for _ in range(2))
        if after != again:
            raise UserError(
                f"is not deterministic: the move {to_json(move)} from {to_json(state)[:80]} came out in two ways."
            )
        state = after[0] if after else state


def _outcome(puzzle: Puzzle[Any, Any], state: Any, move: list[Any]) -> tuple[Any, bool] | None:
    """The state after a move and whether that is solved, or None if the move is illegal."""
    try:
        after = puzzle.move(deepcopy(state), list(move))
    except ValueError:
        return None
    except Exception as error:
        error.add_note(
            f"for the move {to_json(move)}. A model may write any move; raise ValueError for an illegal one."
        )
        raise
    if after is None:
        raise UserError("`move` gave None. Return the new state, or raise ValueError for an illegal move.")
    to_json(after)
    return after, bool(puzzle.is_solved(after))
