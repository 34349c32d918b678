"""Judge each line of a template by the line that a faultless trace has in its place."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import pairwise
from typing import Any, cast

from rapidfuzz.distance import Prefix

from cotscope.parsing.literals import literals
from cotscope.tasks import Fold, Step, Task, Template
from cotscope.tasks.items import sample_item
from cotscope.traces.in_template.following import LITERAL, LONGEST_LINE, TemplateReader
from cotscope.traces.known_states import SEPARATORS_AND_CURRENCIES
from cotscope.traces.segments import Segment
from cotscope.traces.verdicts import Alignment, Verdict

_WORD = re.compile(r"[^\W\d]+")
_FORMULA = re.compile(r"(?:[-+*()\d]| [-+*] |\.\d)*\d\)*")
# Neither brackets nor a plus sign count, so that "(2)+1" says what "+2 + 1" does.
_MEANT = re.compile(r"(\{.*\})|(\d+(?:\.\d+)?)|([^\W\d]+|[-*])")
_ASIDE = re.compile(r" \([^\W\d][^()]*\)\.?$")
_SAMPLE_ROUNDS = 4
_MOST_ORDERS = 50


class LineReader(TemplateReader):
    """For a template that writes no state, or a task that has no rule to update one."""

    def __init__(self, task: Task[Any], template: Template) -> None:
        lengths = enumerate([*task.example_lengths] * _SAMPLE_ROUNDS)
        items = [sample_item(task, f"{task.name}-lines-{index}", length) for index, length in lengths]
        samples = [step for item in items for step in task.true_steps_of(item)]
        super().__init__(template, samples)
        self._task, self._write = task, template.line or (lambda _: None)
        self.sample_lines = set(filter(None, map(self._write, samples)))
        self._has_states = not task.has_update_rule and any(map(self._shows_state, pairwise(samples)))

    def steps_as_asked(self, start: Any, part: Any, text: str) -> int:
        alignment = self._best_alignment(start, part, text.split("\n"))
        return _steps_before(alignment.right_so_far, alignment.elements)

    def _shows_state(self, steps: tuple[Step, Step]) -> bool:
        return self._write(steps[0]) != self._write(steps[0]._replace(after=steps[1].after))

    def _align(self, start: Any, part: Any, segments: list[Segment]) -> Alignment:
        """Its `elements` are the steps that get a line, and its `states` their faultless lines.

        It ends with the first wrong line, since nothing tells what should follow from one.
        """
        steps = self._steps_with_a_line(start, part)
        lines = self.sample_lines | {str(self._write(step)) for step in steps}
        words = {word for line in lines for word in _WORD.findall(line.lower())}
        outlines = {_outline(line, words) for line in lines}
        faultless: list[str | None] = []
        right: list[bool] = []
        states = [step.before for step in steps[:1]]
        for index, segment in enumerate(segments if steps else ()):
            if segment.number != index + 1 or len(segment.text) > LONGEST_LINE:
                break
            ways = self._ways(steps[index], states) if index < len(steps) else []
            bare = _ASIDE.sub("", segment.text)
            spellings = (segment.text, bare, SEPARATORS_AND_CURRENCIES.sub("", bare))
            text = next((one for one in spellings if _outline(one, words) in outlines), bare)
            choices, meant = [str(self._write(way)) for way in ways], _meaning(text)
            taken = [way for way, line in zip(ways, choices, strict=True) if _meaning(line) == meant]
            if not taken and _outline(text, words) not in outlines:
                break
            right.append(bool(taken))
            faultless.append(max(choices, key=lambda line: Prefix.similarity(line, text), default=None))
            states = list({repr(way.after): way.after for way in taken}.values())[:_MOST_ORDERS]
            if not taken:
                break
        unnamed = [None] * len(right)
        return Alignment(segments[: len(right)], unnamed, faultless, steps, lambda *_: None, right, sum(right))

    def _steps_with_a_line(self, start: Any, part: Any) -> list[Step]:
        task = self._task
        # Neither a task nor a template need cope with a start that only a model could have made up.
        with suppress(Exception):
            steps = cast(Fold[Any, Any], task).walk(start, part) if task.has_update_rule else task.steps(part)
            return [step for step in steps if self._write(step)]
        return []

    def _ways(self, step: Step, states: list[Any]) -> list[Step]:
        """The steps that may stand in the place of this one, from any state that the lines so far can have led to."""
        return [way for state in states for way in self._task.steps_open_from(state, step.number)] or [step]

    def _verdict(self, alignment: Alignment) -> Verdict:
        """Counted in steps, of which some may have no line."""
        verdict = super()._verdict(alignment)._replace(said=None, has_states=self._has_states)
        done = _steps_before(alignment.right_so_far, alignment.elements)
        if not verdict.step:
            return verdict._replace(right=[True] * done)
        step = done + (verdict.kind != "repeated")
        wanted = None if verdict.past_end else alignment.states[-1]
        return verdict._replace(right=[True] * (step - 1) + [False], step=step, wanted=wanted)


def _steps_before(index: int, steps: Sequence[Step]) -> int:
    """How many steps the lines before this one deal with."""
    if index < len(steps):
        return steps[index].number - 1
    return max(steps[-1].number, len(steps[-1].run)) if steps else 0


def _meaning(line: str) -> list[Any]:
    """Its records, numbers, words and signs."""
    pieces = _MEANT.findall(line.lower())
    return [next(literals(record), record) if record else word or Decimal(number) for record, number, word in pieces]


def _outline(line: str, words: set[str]) -> str:
    """What a line shares with every other in its wording: all but its lists, its arithmetic and these `words`."""
    line = _FORMULA.sub("0", re.sub(LITERAL, "[]", line.lower().removesuffix(".")))
    return _WORD.sub(lambda word: "_" if word[0] in words else word[0], line).replace(" ", "")
