"""A pass as tokens: which line and part each belongs to, and which other tokens would be wrong in its place."""

from bisect import bisect_right
from dataclasses import dataclass, field
from random import Random
from typing import Any

from rapidfuzz.distance import Prefix

from cotscope.messages import Message
from cotscope.models.chat_templates import past_the_thought, pinned, rendered
from cotscope.probes.passes import Pass
from cotscope.traces.writing import Line, Span


@dataclass
class TokenLine:
    """The tokens of one line of a trace.

    Indices into the whole text's tokens.
    """

    tokens: range
    label: list[int]
    element: list[int]
    states: dict[int, int]
    """For each token of a state, the line that makes it stale."""
    names: list[int]
    """The names of the fields that it writes."""
    replaced_at: int
    """The line that makes the last of its states stale."""
    read: list[int] = field(default_factory=list)
    update: list[int] = field(default_factory=list)
    recall: list[int] = field(default_factory=list)
    """The first tokens of the update, where those repeat the old value."""
    ends: dict[str, int] = field(default_factory=dict)
    """For a part that ends in a digit, the token after it, which must not go on with the number."""


@dataclass
class Tokens:
    """A prompt and its trace as tokens."""

    ids: list[int]
    prompt: int
    """How many come before the trace."""
    input: list[int]
    lines: list[TokenLine]
    rivals: dict[int, set[int]] = field(default_factory=dict)
    """Tokens that would begin a wrong element or state here."""
    numbers: set[int] = field(default_factory=set)
    """Places where any other digits would be wrong."""
    strict: set[int] = field(default_factory=set)
    """Places inside a list or a record, where any other token would be wrong."""

    def hidden(self, view: str) -> dict[int, int]:
        """The tokens that a mask hides, each with the last line that still sees it."""
        hidden: dict[int, int] = {}
        for line in self.lines:
            if view == "mask-states":
                hidden |= line.states
            elif view == "mask-lines":
                hidden |= dict.fromkeys(line.tokens, line.replaced_at)
            elif view == "mask-placebo":
                hidden.update(zip(self._placebo(line), line.states.values(), strict=False))
        return hidden

    def _placebo(self, line: TokenLine) -> list[int]:
        """The line's number helps a model to find its place, so it is taken only where nothing else is left."""
        meaningful = {*line.element, *line.states, *line.names, *line.label}
        others = [index for index in line.tokens if index not in meaningful]
        Random(str(self.ids[line.tokens.start : line.tokens.stop])).shuffle(others)
        return [*others, *line.label]


class Tokenizer:
    """A model's tokenizer, with its chat template pinned."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._template = tokenizer.chat_template and pinned(tokenizer.get_chat_template())

    def prompt(self, messages: list[Message]) -> str:
        """A base model gets the turns one after another."""
        if not self._template:
            return "".join(f"{message['content']}\n\n" for message in messages)
        return past_the_thought(rendered(self._tokenizer, self._template, messages))

    def count(self, one: Pass) -> int:
        return len(self._encode(self.prompt(one.messages) + one.trace.text)[0])

    def digits(self) -> list[int]:
        """The tokens that begin a number or go on with one."""
        texts = self._tokenizer.batch_decode([[token] for token in range(len(self._tokenizer))])
        return [token for token, text in enumerate(texts) if text.lstrip(" ").removeprefix("-")[:1].isdecimal()]

    def tokens(self, one: Pass) -> Tokens:
        prompt = self.prompt(one.messages)
        text = prompt + one.trace.text
        ids, offsets = self._encode(text)
        # A token belongs where its last character lies, since it may begin with the space before a word.
        ends = [end for _, end in offsets]

        def within(start: int, end: int) -> list[int]:
            return [
                i
                for i in range(bisect_right(ends, start), min(len(ids), bisect_right(ends, end) + 1))
                if offsets[i][0] < end
            ]

        shown = one.laid_out if one.laid_out in prompt else one.messages[-1]["content"].strip()
        at = prompt.rfind(shown)
        found = Tokens(ids, bisect_right(ends, len(prompt)), within(at, at + len(shown)) if at >= 0 else [], [])
        replaced = one.trace.replaced_at()
        scored = dict(zip(range(len(one.trace.lines))[-len(one.steps) :], one.steps, strict=True))
        for index, (line, (start, body)) in enumerate(zip(one.trace.lines, one.trace.starts(), strict=True)):
            start, body = start + len(prompt), body + len(prompt)
            whole = range(bisect_right(ends, start), bisect_right(ends, body + len(line.text) + 1))
            element = within(body + line.element[0], body + line.element[1]) if line.element else []
            stale_at = zip(line.states, replaced[index], strict=True)
            states = {i: at for (first, last), at in stale_at for i in within(body + first, body + last)}
            names = [i for first, last in line.names() for i in within(body + first, body + last)]
            last_replaced = max(replaced[index], default=index + 1)
            parts = TokenLine(whole, within(start, body - 1), element, states, names, last_replaced)
            found.lines.append(parts)
            step = scored.get(index)
            if step:
                _divide(parts, line)
                if one.tracer.recalls(step):
                    old_value = within(body + line.states[0][0], body + line.states[0][1])
                    parts.recall = [i for i in parts.update if i <= old_value[-1]]
                for first, last in filter(None, (line.element, *line.states)):
                    inner = within(body + first, body + last)
                    found.numbers.update(i for i in inner if text[slice(*offsets[i])].strip(" -+").isdecimal())
                    found.strict.update(inner[1:] if line.text[first] in "[{" else ())
                found.numbers.update(parts.ends.values())
                others = [*one.tracer.misreadings(step), *one.tracer.slips(step)]
                for other in {one.tracer.text(other) for other in others} - {line.text}:
                    parting, rival = self._parting(line, other)
                    place = bisect_right(ends, body + parting)
                    if place < len(ids) and rival != ids[place]:
                        found.rivals.setdefault(place, set()).add(rival)
        return found

    def _parting(self, line: Line, other: str) -> tuple[int, int]:
        """Where in this line's text another line's tokens first differ from its own, and the other's token."""
        head = f"{line.label} "
        (ours, offsets), (theirs, _) = (self._encode(f"{head}{text}\n") for text in (line.text, other))
        same = min(Prefix.similarity(ours, theirs), len(ours) - 1, len(theirs) - 1)
        return offsets[same][1] - 1 - len(head), theirs[same]

    def _encode(self, text: str) -> tuple[list[int], list[Span]]:
        encoded = self._tokenizer(
            text, add_special_tokens=not self._template, return_offsets_mapping=True, verbose=False
        )
        return encoded["input_ids"], encoded["offset_mapping"]


def _divide(parts: TokenLine, line: Line) -> None:
    """Reading is all up to the element's end, and the update all that follows it, up to the last state's."""
    body = [index for index in parts.tokens if index not in parts.label]
    last = max(parts.states, default=body[-1])
    if parts.element:
        leads = parts.element[-1] < min(parts.states, default=last + 1)
        parts.read = [index for index in body if index <= parts.element[-1]] if leads else parts.element
    parts.update = [index for index in body if index <= last and index not in parts.read]
    for name, spans, tokens in (("read", [line.element], parts.element), ("update", line.states, [*parts.states])):
        if tokens and (span := spans[-1]) and line.text[span[1] - 1].isdecimal() and tokens[-1] + 1 in parts.tokens:
            parts.ends[name] = tokens[-1] + 1
