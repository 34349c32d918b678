"""How the steps of a trace are read for a task."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from cotscope.parsing.extraction import extract
from cotscope.parsing.literals import literals
from cotscope.parsing.non_answers import is_refusal, is_stand_in
from cotscope.parsing.values import Kind, NotOfKind, coerce, shape_of
from cotscope.replies import Reading, Reply
from cotscope.tasks.definition import Element, Input, State
from cotscope.tasks.phrasing import FoldPhrasing, Phrasing

_SCALAR = {
    "number": re.compile(r"(?<![\w.])-?\d{1,60}(?:\.\d+)?(?!\w)|(?<=\d-)\d{1,60}(?!\w)"),
    "truth": re.compile(r"\b(?:true|false)\b", re.IGNORECASE),
    "text": re.compile(r'(?<=")[^",]+(?=")'),
}
_MODULUS = re.compile(r"(?:\bmod(?:ulo)?|%)\s*\d+")
_SIGN = re.compile("[:=>→|]")
_STRING = re.compile(r"""["']([\w ]+)["']""")
_LIST = re.compile(r"\[[^\[\]]*\]")


class TraceReading(Phrasing[Input]):
    """How a reply to a task is read."""

    def result_in(self, text: str, kind: Kind) -> Any:
        """The value that a reply gives as its result, or None."""
        return extract(text, kind)

    def reading_of(self, reply: Reply, state: Any, part: Any, final: bool) -> Reading:
        """What a call reports that worked through `part` from this state."""
        if reply.failure:
            return Reading(failure=reply.failure)
        value = self.result_of_reply(reply, final)
        if value is None:
            return Reading(failure="unparsed")
        if self.can_be_cut and isinstance(value, str) and value != state and self._is_no_state(value):
            return Reading(failure="unparsed")
        value = self.normal(value)
        return Reading(value, None if self.result_can_exist(value, final) else "wrong")

    def _is_no_state(self, text: str) -> bool:
        """Whether it is a refusal, or a word such as "unchanged" that the task itself never uses."""
        is_ours = text.casefold() in f"{self.question} {self.asks}".casefold()
        return not is_ours and (is_refusal(text) or is_stand_in(text))

    def result_of_reply(self, reply: Reply, final: bool) -> Any:
        return self.result_in(reply.text, self.kind_of_result(final))

    def tracked(self, given: Input, lines: Sequence[str]) -> int:
        """At how many steps these lines of a trace write a running state. Folds need not say."""
        return 0


class FoldTraceReading(FoldPhrasing[Element, State]):
    """How each step of a fold's trace is read."""

    def result_in(self, text: str, kind: Kind) -> Any:
        return extract(text, kind, letters=kind == list[str] and self._of_letters)

    @cached_property
    def _of_letters(self) -> bool:
        return bool(self.alphabet) and all(isinstance(element, str) and len(element) == 1 for element in self.alphabet)

    def read_states(self, line: str) -> list[State]:
        """Whatever could be a state in one step of a trace, in the order written."""
        return [self.normal(state) for state in values_in(line, self.state_kind)]

    def read_change(self, line: str, before: State) -> list[State]:
        """The state after a step that writes only the part of it that changed."""
        return []

    def put_off(self, closing: str) -> Callable[[Any, Any], Any] | None:
        """Another sound update, where a trace's closing words do work that its steps put off, such as wrapping."""
        return None

    @property
    def may_put_off(self) -> bool:
        return type(self).put_off is not FoldTraceReading.put_off

    def read_element(self, line: str) -> Element | None:
        """The element that one step of a trace says it is working on."""
        if self.alphabet:
            match = self._spelled.search(outside_lists(line).lower())
            return self.spellings[match[0]] if match else None
        found = values_in(line, self.element_kind)
        alike = shape_of(self.element_kind) == shape_of(self.state_kind) != "record"
        return found[0] if len(found) > alike else None

    @cached_property
    def spellings(self) -> Mapping[str, Element]:
        return {self.show_element(element).lower(): element for element in self.alphabet}

    @cached_property
    def _spelled(self) -> re.Pattern[str]:
        words = sorted(self.spellings, key=len, reverse=True)
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")

    def agree(self, written: State, expected: State) -> bool:
        return self.is_same_value(written, expected)

    def routes(self, elements: Sequence[Element]) -> Iterator[tuple[Sequence[Element], Callable[[Any, Any], Any]]]:
        """The sound ways to work through these elements, as an order and an update."""
        yield elements, self.step


def values_in(line: str, kind: Kind) -> list[Any]:
    """Every value of a kind in one step of a trace."""
    shape = shape_of(kind)
    found: list[Any]
    if shape in _SCALAR:
        found = _SCALAR[shape].findall(_MODULUS.sub("", line))
    else:
        found = list(literals(line))
        *before, bare = _SIGN.split(line.rstrip(" .|\r"))
        if not found and shape == "list" and before and "," in bare:
            found = [[word.strip() for word in bare.split(",")]]
        elif not found and shape == "list" and before and (string := _STRING.fullmatch(bare.strip())):
            found = [string[1].split()]
    values = []
    for data in found:
        with suppress(NotOfKind):
            values.append(coerce(data, kind))
    return values


def outside_lists(line: str) -> str:
    return _LIST.sub("", line)
