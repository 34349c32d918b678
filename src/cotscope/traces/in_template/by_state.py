"""Judge each line of a template by the state that it writes."""

import re
from typing import Any

from cotscope.parsing.literals import literals
from cotscope.parsing.values import NotOfKind, with_fields
from cotscope.tasks import Step, Template
from cotscope.traces.alignments import UNSAID, follow
from cotscope.traces.in_template.following import LONGEST_LINE, TemplateReader, like
from cotscope.traces.segments import Segment
from cotscope.traces.verdicts import Alignment
from cotscope.traces.writing import ATOM, Line, Tracer


class StateReader(TemplateReader):
    """For a template that writes a state which the task can update. Each step is judged from the state before it."""

    def __init__(self, tracer: Tracer, template: Template) -> None:
        super().__init__(template, tracer.samples)
        self._tracer, self._task = tracer, tracer.task
        lines = list(map(tracer.line, tracer.samples))
        words = {word for line in lines for span in line.states for word in ATOM.findall(line.text[slice(*span)])}
        self._state_words = "|".join(sorted(filter(str.isalpha, words)))
        self._forms = list(dict.fromkeys(map(self._form_of, lines)))

    def _align(self, start: Any, part: Any, segments: list[Segment]) -> Alignment:
        task, state, elements = self._task, start, part
        written, states, right = [], [], []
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
        if step.after is UNSAID or len(text) > LONGEST_LINE:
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
            pieces += [like(line.text[end:first]), f"(?P<{name}>{like(line.text[first:last], words)})"]
            end = last
        return re.compile(" ?".join(filter(None, [*pieces, like(line.text[end:])])) + r"\.?")
