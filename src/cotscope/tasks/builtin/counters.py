import re
from typing import NamedTuple

from cotscope.tasks.base import Fold, Step, Template


class Values(NamedTuple):
    """The four counters."""

    red: int
    blue: int
    green: int
    gold: int


_NAMES = "|".join(Values._fields)
_CHANGE = re.compile(rf"\b({_NAMES})\b ?([-+]) ?(\d)\b(?!\.\d)")
# A counter's name, and the last number before the next name.
_VALUE = re.compile(rf"\b({_NAMES})\b(?:(?!\b(?:{_NAMES})\b).){{0,60}}(?<![\d-])(-?\d{{1,9}})")


def _own(step: Step, values: Values) -> int:
    return int(getattr(values, step.element.split()[0]))


def _whole(step: Step) -> str:
    return f"{step.element}: {', '.join(f'{name} {value}' for name, value in step.after._asdict().items())}"


class Counters(Fold[str, Values]):
    """Keep four counters, of which each step changes one. Its latest value may lie many steps back.

    From red 47, the changes red +2, blue -1, red -3 leave red at 46.
    """

    name = "counters"
    question = "Apply every change in the list below to the start counters. Each change adds to one of them."
    asks = 'the final counters, written as {"red": R, "blue": B, "green": G, "gold": D}'
    state_name = "counters"
    start = Values(red=47, blue=31, green=60, gold=54)
    alphabet = tuple(f"{name} {amount:+}" for name in Values._fields for amount in (-3, -2, -1, 1, 2, 3))
    lengths = (40, 100)
    example_lengths = (7, 4, 6, 3, 5)
    _WHOLE = Template("the change and all four counters after it", _whole)
    templates = {
        "bare": Template(
            "the change and that counter's new value", lambda step: f"{step.element}: now {_own(step, step.after)}"
        ),
        "recall": Template(
            "the change, that counter's old value and its new value",
            lambda step: f"{step.element}: was {_own(step, step.before)}, now {_own(step, step.after)}",
        ),
        "whole": _WHOLE,
        "correct": _WHOLE,
    }

    def step(self, values: Values, change: str) -> Values:
        name, amount = change.split()
        return values._replace(**{name: getattr(values, name) + int(amount)})

    def read_element(self, line: str) -> str | None:
        match = _CHANGE.search(line.lower())
        return f"{match[1]} {match[2]}{match[3]}" if match else None

    def read_change(self, line: str, before: Values) -> list[Values]:
        without_amount = _CHANGE.sub(r"\1", line.lower(), count=1)
        written = {name: int(value) for name, value in _VALUE.findall(without_amount)}
        return [before._replace(**written)] if written else []
