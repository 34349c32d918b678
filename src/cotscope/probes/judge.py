"""Score the one line that a probe asks for: whether it names the right element, and whether its state follows."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from cotscope.parsing.literals import plain
from cotscope.parsing.values import coerce, from_json
from cotscope.probes.views import KEPT_LINES
from cotscope.replies import Reply
from cotscope.tasks import Step
from cotscope.traces.writing import ATOM, BLANK, Line, Tracer

_LABEL = re.compile(r"[\s>*#`-]{0,8}(?:(?:step|line) )?(\d{1,5})[.):](?!\d)[*`]*\s*", re.IGNORECASE)
_LONGEST_LINE = 20_000


class Judgement(NamedTuple):
    """Whether a probed step names the right element, and whether its state follows.

    A part that could not be scored is None. `status` is `scored`, `copied_blank`, `restarted` or `unreadable`.
    """

    read: bool | None = None
    update: bool | None = None
    status: str = "unreadable"


class Judge:
    """Judges the replies to probes of one task and template."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._task = tracer, tracer.task
        # The task's own reader copes with other wording, but is trusted only where it reads this template rightly.
        self._reads_elements = all(
            self._task.read_element(tracer.text(step)) == step.element for step in tracer.samples
        )
        self._column = tracer.state_column

    def continuation(self, reply: Reply, step: Step, prefill: str) -> Judgement:
        """llama.cpp repeats the prefill before it goes on."""
        text = reply.answer.removeprefix(prefill).lstrip()
        first, ended, _ = text.partition("\n")
        label = _LABEL.match(first)
        if label:
            if int(label[1]) != step.number:
                return Judgement(status="restarted")
            first = first[label.end() :]
        whole = ended or reply.text.rstrip(" ").endswith("\n") or not reply.failure
        return self._line(first, step) if whole else Judgement()

    def answer(self, reply: Reply, step: Step) -> Judgement:
        """Of a reply to the request for the next line."""
        lines = [line for line in reply.answer.split("\n") if line.strip(" `")]
        lines = lines[:-1] if reply.failure else lines
        labelled = [(int(label[1]), line[label.end() :]) for line in lines if (label := _LABEL.match(line))]
        if any(number < step.number - KEPT_LINES for number, _ in labelled):
            return Judgement(status="restarted")
        if labelled:
            return next((self._line(text, step) for number, text in labelled if number == step.number), Judgement())
        # Without a number, only a lone line can be told from remarks about it.
        judged = [self._line(line, step) for line in lines if not line.rstrip(" *").endswith(":")]
        found = [one for one in judged if one.update is not None]
        return found[0] if len(found) == 1 else Judgement()

    def _line(self, text: str, step: Step) -> Judgement:
        text, read = plain(text[:_LONGEST_LINE]).strip(" `*\r"), None
        if self._tracer.names_element:
            said = self._element(text, step)
            if not said:
                return Judgement()
            read = said[0] == step.element
            if not read:
                try:
                    step = step._replace(element=said[0], after=self._task.step(step.before, said[0]))
                except Exception:
                    # What was named cannot come in this state, so no update follows from it.
                    return Judgement(False, None, "scored")
        if BLANK in ATOM.findall(text):
            return Judgement(read, None, "copied_blank")
        update = self._update(text, step)
        return Judgement(read, update, "unreadable" if update is None else "scored")

    def _element(self, text: str, step: Step) -> list[Any]:
        """The element that the line names, or nothing."""
        line = self._tracer.line(step)
        start, end = line.element or (0, 0)
        if end and re.match(rf"{re.escape(line.text[:end])}(?!\w|\.\d)", text):
            return [step.element]
        if self._reads_elements:
            element = self._task.read_element(text)
            return [] if element is None else [element]
        around = (re.escape(line.text[max(0, start - 3) : start]), re.escape(line.text[end : end + 3]) or "$")
        slot = re.search("{}(.+?){}".format(*around), text)
        if slot:
            if slot[1].lower() in self._task.spellings:
                return [self._task.spellings[slot[1].lower()]]
            for read in (str, from_json):
                with suppress(ValueError):
                    element = coerce(read(slot[1]), self._task.element_kind)
                    # Free text that is none of the input's may be the right element in other words.
                    known = self._task.alphabet or (step.run if isinstance(element, str) else [element])
                    return [element] if element in known else []
        return []

    def _update(self, text: str, step: Step) -> bool | None:
        expected = self._tracer.line(step)
        atoms = _atoms(text)
        if atoms == _atoms(expected.text):
            return True
        if self._column is not None and (states := self._task.read_states(text)):
            return self._task.agree(states[max(self._column, -len(states))], step.after)
        return False if _differs_in_states_alone(atoms, expected) else None


@lru_cache(maxsize=256)
def judge_for(tracer: Tracer) -> Judge:
    return Judge(tracer)


def _atoms(text: str) -> list[str]:
    """Without case, inner spaces, or the zeros that end a decimal."""
    atoms = ["".join(atom.split()) for atom in ATOM.findall(text.lower().rstrip("."))]
    return [atom.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", atom) else atom for atom in atoms]


def _differs_in_states_alone(atoms: list[str], expected: Line) -> bool:
    around = _atoms(expected.blanked().text)
    pattern = " ".join(".+" if atom == BLANK else re.escape(atom) for atom in around)
    return len(atoms) <= 2 * len(_atoms(expected.text)) and bool(re.fullmatch(pattern, " ".join(atoms)))
