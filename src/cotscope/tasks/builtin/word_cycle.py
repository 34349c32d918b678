from collections.abc import Callable

from cotscope.tasks.base import Fold, Template
from cotscope.tasks.builtin.families import bracketed, wraps_at_the_end

STATES = 5
SHIFTS = {"forward": 1, "backward": -1, "stay": 0}


class WordCycle(Fold[str, int]):
    """Walk a ring of the states 1 to 5.

    From 1, the moves backward stay forward forward visit 5 5 1 2, so the answer is 2.
    """

    name = "word-cycle"
    level = "R"
    question = (
        "The states 1 to 5 form a ring: forward from 5 is 1, and backward from 1 is 5. "
        "Begin at the start state and make every move in the list below. Find where you end."
    )
    start = 1
    alphabet = tuple(SHIFTS)
    balanced = True
    state_count = STATES
    templates = {
        "correct": Template("the state that you are now in", lambda step: f"{step.element} -> state {step.after}"),
        "incorrect": Template(
            "how many forward moves there have been so far",
            lambda step: f"{step.element} -> forwards {step.run[: step.number].count('forward')}",
        ),
    }

    def step(self, state: int, move: str) -> int:
        return (state - 1 + SHIFTS[move]) % STATES + 1

    def put_off(self, closing: str) -> Callable[[int, str], int] | None:
        return (lambda total, move: total + SHIFTS[move]) if wraps_at_the_end(closing) else None

    def possible(self, state: int) -> bool:
        return 1 <= state <= STATES

    def inline(self, given: list[str]) -> str:
        return bracketed(given)
