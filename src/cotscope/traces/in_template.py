"""Judge a trace against the very template that it was asked to follow, for as long as it keeps to its wording."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from cotscope.core.literals import literals
from cotscope.core.values import NotOfKind, with_fields
from cotscope.errors import UserError
from cotscope.tasks import Fold, Step, Template
from cotscope.traces.alignments import UNSAID, follow
from cotscope.traces.segments import Segment
from cotscope.traces.verdicts import Alignment, Verdict, verdict_on
from cotscope.traces.writing import ATOM, Line, Tracer, tracer_for

_NUMBERED = re.compile(r"(\d{1,6})\. (.*)")
_NUMBER = r"-?\d{1,60}+(?:\.\d{1,60}+)?"
_LITERAL = r"[\[{].*[]}]"
_LONGEST_LINE = 2000


class TemplateReader:
    """Reads the lines that differ from a template's own in nothing but their elements, numbers and states."""

    def __init__(self, tracer: Tracer, closing: Callable[[Any], str] | None) -> None:
        self._tracer, self._task = tracer, tracer.task
        lines = list(map(tracer.line, tracer.samples))
        words = {word for line in lines for span in line.states for word in ATOM.findall(line.text[slice(*span)])}
        self._state_words = "|".join(sorted(filter(str.isalpha, words)))
        self._forms = list(dict.fromkeys(map(self._form_of, lines)))
        closings = {_like(closing(step.after)) + "$" for step in tracer.samples} if closing else ()
        self._ending = re.compile("|".join([r"\{Result", *closings]))

    def read(self, start: Any, elements: Sequence[Any], text: str, cut_off: bool) -> Verdict | None:
        """None where the trace leaves the template before it has gone wrong."""
        lines = text.split("\n")[: -1 if cut_off else None]
        numbered = [(index, _NUMBERED.fullmatch(line.strip())) for index, line in enumerate(lines)]
        segments = [Segment(found[2], index, int(found[1])) for index, found in numbered if found]
        readings = [self._align(start, elements, run) for run in _from_one(segments)]
        alignment = max(readings, key=lambda one: one.right_so_far)
        count = len(alignment.states)
        if not count:
            return None
        rest = [line.strip() for line in lines[alignment.segments[-1].line + 1 :] if line.strip()]
        if count < len(elements) and (cut_off or not all(map(self._ending.match, rest))):
            # Nothing is known of the other steps.
            return None if all(alignment.right) else verdict_on(alignment._replace(elements=elements[:count]))
        return Verdict(alignment.right) if count == len(elements) and all(alignment.right) else verdict_on(alignment)

    def _align(self, state: Any, elements: Sequence[Any], segments: list[Segment]) -> Alignment:
        task, written, states, right = self._task, [], [], []
        for index, segment in enumerate(segments[: len(elements) + 1]):
            element = elements[min(index, len(elements) - 1)]
            step = Step(index + 1, element, state, follow(task.step, state, element), elements)
            try:
                said = self._said(segment.text, step) if segment.number == step.number else None
            except Exception:
                # A template need not cope with a state or a step that only a model could have made up.
                break
            if not said:
                break
            state = said[1]
            written.append(said[0])
            states.append(state)
            right.append(index < len(elements) and task.agree(state, step.after))
        return Alignment(segments[: len(states)], written, states, elements, task.step, right, sum(right))

    def _said(self, text: str, step: Step) -> tuple[Any, Any] | None:
        """The element and the state that a line writes."""
        tracer = self._tracer
        if step.after is UNSAID or len(text) > _LONGEST_LINE:
            return None
        if text == tracer.text(step):
            return step.element if tracer.names_element else None, step.after
        match = next(filter(None, (form.fullmatch(text) for form in self._forms)), None)
        if not match:
            return None
        element = self._element_named(match["element"], step) if tracer.names_element else None
        if tracer.state_column is not None:
            states = self._task.read_states(text)
            return (element, states[max(tracer.state_column, -len(states))]) if states else None
        if element is not None:
            step = step._replace(element=element, after=follow(self._task.step, step.before, element))
        state = UNSAID if step.after is UNSAID else self._with_written_fields(text, step)
        return None if state is UNSAID else (element, state)

    def _element_named(self, name: str, step: Step) -> Any:
        task = self._task
        if name == task.show_element(step.element):
            return step.element
        others = (one for one in (*task.alphabet, *step.run) if task.show_element(one) == name)
        return next(others, task.read_element(name))

    def _with_written_fields(self, text: str, step: Step) -> Any:
        line = self._tracer.line(step)
        match = self._form_of(line).fullmatch(text)
        if not match or not line.holds:
            return UNSAID
        changes = {}
        for index, names in enumerate(line.holds):
            value = match[f"state{index}"]
            changes.update(dict.fromkeys(names[:1], next(literals(value), value)))
        try:
            return with_fields(step.after, changes, self._task.state_kind)
        except NotOfKind:
            return UNSAID

    def _form_of(self, line: Line) -> re.Pattern[str]:
        """A pattern for lines like this one, with a group for the element and for each state."""
        parts = {span: f"state{index}" for index, span in enumerate(line.states)}
        if line.element:
            parts[line.element] = "element"
        pieces, end = [], 0
        for (first, last), name in sorted(parts.items()):
            words = r"\w+" if name == "element" else self._state_words
            pieces += [_like(line.text[end:first]), f"(?P<{name}>{_like(line.text[first:last], words)})"]
            end = last
        return re.compile(" ?".join(filter(None, [*pieces, _like(line.text[end:])])) + r"\.?")


def _from_one(segments: list[Segment]) -> list[list[Segment]]:
    """A line numbered 0 holds either the start state or the first step."""
    if not segments or segments[0].number != 0:
        return [segments]
    return [segments[1:], [one._replace(number=(one.number or 0) + 1) for one in segments]]


def _like(text: str, words: str = "") -> str:
    """A pattern for this text with any numbers, signs and lists, and any of these `words` in place of its own."""
    patterns = []
    for atom in ATOM.findall(text):
        if re.fullmatch(_NUMBER, atom):
            patterns.append(_NUMBER)
        elif re.fullmatch(_LITERAL, atom):
            patterns.append(_LITERAL)
        elif atom in "+-":
            patterns.append("[-+]")
        else:
            patterns.append(f"(?:{words}|{re.escape(atom)})" if words and atom.isalpha() else re.escape(atom))
    return " ?".join(patterns)


@lru_cache(maxsize=256)
def template_reader(task: Fold[Any, Any], template: Template | None) -> TemplateReader | None:
    """None for a template that does not write a state on a numbered line for each element."""
    if not (template and template.numbered):
        return None
    try:
        return TemplateReader(tracer_for(task, template), template.closing)
    except UserError:
        return None
