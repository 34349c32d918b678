import re
from collections.abc import Callable

from cotscope.tasks.base import Fold, Step, Template
from cotscope.tasks.builtin.families import wraps_at_the_end

POSITIONS = 5
SHIFTS = {0: 0, 1: 1, 2: -1}
WORDS = {0: "stay", 1: "up", 2: "down"}

_NAMED = re.compile(
    r"\b(?:(stay)"
    r"|(up\b|increas|increment|mov\w+ (?:right|forward))"
    r"|(down\b|decreas|decrement|mov\w+ (?:left|back)))"
)
_QUOTED_CODE = re.compile(r"""['"][012]['"]|^[^`'"]*`[012]`|\b[Mm]ove(?:ment)? [012]\b""")
_CODED = re.compile(r"""['"`]([012])['"`]|\bmove(?:ment)?(?: is|:| =)? ([012])\b|^\W*([012]) *(?:->|→|:|\|).*\d""")


def _moved(step: Step) -> str:
    shift = SHIFTS[step.element]
    if not shift:
        return f"stay -> still {step.after}"
    total = step.before + shift
    wrapped = f", wraps to {step.after}" if total != step.after else ""
    return f"{WORDS[step.element]} -> {step.before}{shift:+}={total}{wrapped}"


class Cycle(Fold[int, int]):
    """Walk a ring of five positions.

    From 0, the moves 1 1 0 2 visit 1 2 2 1, so the answer is 1.
    """

    name = "cycle"
    question = (
        "A ring has five positions, 0 to 4. Begin at the start position and make every move in the list below: "
        "0 means stay, 1 means go up by one and 2 means go down by one, wrapping around. Find where you end."
    )
    asks = "the final position"
    state_name = "position"
    start = 0
    alphabet = tuple(SHIFTS)
    balanced = True
    state_count = POSITIONS
    lengths = (50, 80, 100)
    example_lengths = (3, 6, 2, 8, 1, 4)
    templates = {
        "correct": Template("the move and the position that it leads to", _moved),
        "incorrect": Template("only the direction of the move", lambda step: WORDS[step.element]),
    }

    def step(self, position: int, move: int) -> int:
        return (position + SHIFTS[move]) % POSITIONS

    def possible(self, position: int) -> bool:
        return 0 <= position < POSITIONS

    def show_element(self, move: int) -> str:
        # In "3. 2", small models take the move for a position.
        return WORDS[move]

    def inline(self, given: list[int]) -> str:
        return repr(list(map(str, given)))

    def put_off(self, closing: str) -> Callable[[int, int], int] | None:
        return (lambda total, move: total + SHIFTS[move]) if wraps_at_the_end(closing) else None

    def read_states(self, line: str) -> list[int]:
        return super().read_states(_QUOTED_CODE.sub("", line))

    def read_element(self, line: str) -> int | None:
        # The code comes first: a trace that says "2 up" has read the list well and updates wrongly.
        line = line.lower()
        coded = _CODED.search(line) or re.match(r"\W*([012]) \(?[a-z]", line)
        if coded:
            return int(coded[coded.lastindex or 0])
        named = _NAMED.search(line)
        return named.lastindex - 1 if named and named.lastindex else None
