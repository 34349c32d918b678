"""Traces in which rules, copies or an unusual wording once drew a false mark."""

import pytest

from cotscope import Fold, read_trace

MOVES = list(map(int, "102211012001211022101120"))
RULES = """The rules:
- For '0', we stay where we are.
- For '1', we go up, to (position + 1) % 5.
- For '2', we go down, to (position - 1) % 5.

- Starting position: 0
"""
CODE = """```python
for move in moves:
    if move == '1':
        position += 1
    elif move == '2':
        position -= 1
print(position % 5)
```
Going through the list:
"""


def walk(moves, wraps=True):
    position, lines = 0, []
    for move in moves:
        position += (0, 1, -1)[move]
        lines.append(f"- Move '{move}': position {position % 5 if wraps else position}")
    return "\n".join(lines)


@pytest.mark.parametrize("opening", ["", RULES, CODE, RULES + CODE])
@pytest.mark.parametrize("left_out", [1, 2, 3, 4])
def test_rules_are_no_steps_however_many_steps_are_missing(opening, left_out):
    kept = MOVES[:16] + MOVES[16 + left_out :]
    first = next(number for number, (said, true) in enumerate(zip(kept, MOVES, strict=False), 1) if said != true)
    assert read_trace("cycle", MOVES, opening + walk(kept)).first_wrong_step == first


def test_a_plan_may_say_that_the_total_is_wrapped_at_the_end():
    assert read_trace("cycle", MOVES, f"{CODE}{walk(MOVES, wraps=False)}\nSo we end at 2.") == (None, None)


def test_closing_words_are_no_part_of_the_last_step():
    closing = "\nFinally:\n```\nposition = -3 % 5  # one of 0 to 4\n```"
    assert read_trace("cycle", MOVES, CODE + walk(MOVES, wraps=False) + closing) == (None, None)


def test_numbered_steps_on_one_line():
    verdict = read_trace("count", list("bbaa"), "1. b -> 0, 2. b -> 0, 3. a -> 2, 4. a -> 3")
    assert verdict is None or verdict.first_wrong_step == 3


class Brackets(Fold[str, list[str]]):
    name, question, start, alphabet = "brackets", "Which brackets are still open?", [], tuple("([{)]}")

    def step(self, stack, bracket):
        return [*stack, bracket] if bracket in "([{" else stack[:-1]


@pytest.mark.parametrize("brackets", ["{([])[]([", "[[]][{}](", "([{}])[[]", "[(){}][]", "{(([]{}[]"])
@pytest.mark.parametrize("between", [" ", "", ", "])
def test_a_faultless_list_of_brackets_is_never_marked(brackets, between):
    steps = Brackets().walk([], list(brackets))
    text = "\n".join(f"{one.number}: {one.element} ; stack: {between.join(one.after) or 'empty'}" for one in steps)
    assert read_trace(Brackets(), list(brackets), text) in (None, (None, None))
