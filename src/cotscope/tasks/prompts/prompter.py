"""Prompts for one task under one step template."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from random import Random
from typing import Any

from cotscope.messages import Message, assistant, user
from cotscope.tasks.base import Fold, Task, Template
from cotscope.tasks.carry import Finishing
from cotscope.tasks.definition import Item
from cotscope.tasks.prompts.examples import example_inputs
from cotscope.tasks.prompts.templates import worked_lines
from cotscope.tasks.wording import PROMPTS, fill, with_overrides

SLOTS = ("input", "list", "start")


class Prompter:
    """Writes the prompts for a task, with a step template and worked examples if it is given them.

    `part` is a run of elements for a fold and the whole input otherwise. `final` asks for the answer.
    """

    def __init__(
        self,
        task: Task[Any],
        template: Template | None = None,
        examples: int = 0,
        overrides: Mapping[str, str] | None = None,
        layout: str | None = None,
        cover_steps: bool = False,
    ) -> None:
        self.task = task
        self._cover_steps = cover_steps
        self.template = template
        self.examples = examples if template and template.line and not task.in_own_words else 0
        self.numbered = layout == "numbered" if layout else self.examples > 0
        self.prompts = with_overrides({**task.own_prompt_texts, **(overrides or {})})
        self._item: Item | None = None
        self.question = self.prompts.get("question", task.question)
        self._fixed_values: dict[bool, dict[str, str]] = {}
        self._one_ending = not isinstance(task, Fold) or task.carries_answer
        self.system = [{"role": "system", "content": self.prompts["system"]}] if self.prompts["system"] else []

    @cached_property
    def with_numbers(self) -> "Prompter":
        numbered = Prompter(self.task, self.template, self.examples, self.prompts, "numbered", self._cover_steps)
        return numbered.for_item(self._item) if self._item else numbered

    def for_item(self, item: Item) -> "Prompter":
        """The prompter that knows this item's fields, where the task's prompts name any."""
        if not self.task.own_slot_names:
            return self
        bound = copy(self)
        bound._item = item
        vars(bound).pop("with_numbers", None)
        return bound

    def chat(self, state: Any, part: Any, final: bool = True) -> list[Message]:
        """The whole of a call that sees no earlier chunk."""
        return [*self.opening(), user(self.solve(state, part, final))]

    def opening(self) -> list[Message]:
        """The turns before any about the item."""
        return self.system + self._worked_examples

    def solve(self, state: Any, part: Any, final: bool) -> str:
        """The user's turn that asks for a chunk, or for the whole input."""
        if self.task.in_own_words:
            return self._in_own_words(state, part, final)
        # Worked examples need the instruction only once, unless it is the study's own.
        if not self.examples or self.prompts["solve"] != PROMPTS["solve"]:
            return self.render("solve", state, part, final)
        layout = self.slot("input", state, part)
        return layout if self._one_ending else f"{self._fixed(final)['ending']}\n\n{layout}"

    def render(self, name: str, state: Any, part: Any, final: bool, **values: Any) -> str:
        def value_of(placeholder: str) -> Any:
            if placeholder in SLOTS:
                return self.slot(placeholder, state, part)
            return values[placeholder] if placeholder in values else self._fixed(final)[placeholder]

        return fill(self.prompts[name], value_of)

    def slot(self, name: str, state: Any, part: Any) -> str:
        """What stands in a prompt for the problem itself."""
        if name in self.task.own_slot_names:
            return self.task.own_slot(name, state, part, self._item)
        if name == "input":
            return self.laid_out(state, part)
        if name == "list":
            return self.task.inline(self.task.in_working_order(part))
        return self.task.show_start(state) or ""

    def prepare(self) -> None:
        """Work out the examples now, so that no later prompt runs the task's code."""
        if not self.task.in_own_words:
            self.opening()
            self._fixed(False)
            self._fixed(True)

    def parts(self, final: bool, part: Any = None) -> list[str]:
        """The prompt for a chunk, as its text and the names of slots in turn."""
        marking: Any = copy(self)
        marking.slot = lambda name, *_: f"\0{name}\0"
        return marking.solve(None, part, final).split("\0")

    def worked(self, state: Any, part: Any, final: bool = True) -> str:
        """The reply that follows the template without fault."""
        task = self.task
        if isinstance(task, Fold):
            steps = task.walk(state, part)
            result = (task.answer if final else task.report)(steps[-1].after)
        else:
            steps, result = task.steps(part), task.truth(part)
        lines = worked_lines(self.template, steps) if self.template else []
        return "\n".join([*lines, f"{{Result: {task.show(result)}}}"])

    def laid_out(self, state: Any, part: Any) -> str:
        return self.task.laid_out_for(state, part, self.numbered)

    def _in_own_words(self, state: Any, part: Any, final: bool) -> str:
        """The user's prompt word for word. A template adds one sentence at the end."""

        def value_of(name: str) -> str:
            return self.slot("input" if name.lower() == "list" else name.lower(), state, part)

        text = fill(self.task.own_prompt(self.prompts, part, final), value_of)
        # A finishing call has no steps.
        if self.template is None or isinstance(part, Finishing):
            return text
        return f"{text.rstrip()}\n\n{fill(self.prompts['template'], {'writes': self.template.writes}.get)}"

    def _fixed(self, final: bool) -> dict[str, str]:
        """The parts of a prompt that are the same for every input."""
        if final in self._fixed_values:
            return self._fixed_values[final]
        task = self.task
        state = task if isinstance(task, Fold) and not (final or task.carries_answer) else None
        values = {"asks": f"the whole {state.state_name}, written as the start is" if state else task.asks}
        if self.prompts["example"]:
            given = _clear_example(task)
            answer = task.steps(given)[-1].after if state else task.truth(given)
            values |= {"given": task.inline(given), "answer": task.show(answer)}
        values["writes"] = self.template.writes if self.template else ""
        self._fixed_values[final] = {
            "question": self.question,
            "method": fill(self.prompts["template" if self.template else "method"], values.get),
            "ending": fill(self.prompts["ending"], values.get),
            "example": fill(self.prompts["example"], values.get),
        }
        return self._fixed_values[final]

    @cached_property
    def example_inputs(self) -> list[tuple[Any, Any]]:
        """The start and the input of each worked example."""
        return list(example_inputs(self.task, self.examples, self._cover_steps))

    @cached_property
    def _worked_examples(self) -> list[Message]:
        turns = []
        for index, (state, part) in enumerate(self.example_inputs):
            final = self._one_ending or index % 2 == 0
            prompt = self.solve(state, part, final) if index else self.render("solve", state, part, final)
            turns += [user(prompt), assistant(self.worked(state, part, final))]
        return turns


def _clear_example(task: Task[Any]) -> Any:
    """A short input with varied elements, whose answer is neither the input itself nor the empty input's."""
    rng = Random(f"{task.name}-inline-example")
    if not isinstance(task, Fold):
        return task.instance(rng, 2)
    idle = task.answer(task.start) if task.carries_answer else None
    return max(
        (task.instance(rng, 4) for _ in range(20)),
        key=lambda given: (task.truth(given) not in (given, idle), min(3, len(set(map(task.show_element, given))))),
    )
