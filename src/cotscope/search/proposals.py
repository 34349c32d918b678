"""What a model proposes to a search: templates after reading failed traces, as in GEPA; carries; or an `each`.

A proposal is data. It is checked as a task file's keys are, and nothing in it is ever run.
"""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, cast

from cotscope.errors import UserError
from cotscope.messages import Message, user
from cotscope.params.fields import validate
from cotscope.protocols.recipe import Wording
from cotscope.replies import Reply
from cotscope.search.trials import Trial
from cotscope.tasks import Task
from cotscope.tasks.carry import carry_of
from cotscope.tasks.definition import Item
from cotscope.tasks.each.keys import EachKeys, each_of
from cotscope.tasks.each_form import Each
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.loading.each_files import check_combines_to_an_answer

_SHOWN_ROWS = 3
_TRACES, _PROPOSALS, _LONGEST = 3, 4, 400
_CARRIES, _SHOWN_ELEMENTS, _LONGEST_CARRY = 3, 8, 8000
_REQUEST = """\
A language model works through a list one element at a time, and often goes wrong. Here are some of its failures.

{failures}

We will add one sentence to its prompt: "At each step, write down X." Propose {count} different texts for X that would \
keep it from such mistakes. Each must name everything that the next step needs, and be short. Reply with one a line, \
each as <template>X</template>."""

_CARRY_REQUEST = """\
A language model is sent the prompt below, with a long list in place of {{{{ list }}}}, and often gets it wrong.

<prompt>
{prompt}
</prompt>

{rows}

We will send the list a few elements at a time instead. Each call sees only those elements and a state that the last \
call handed on. A finishing call turns the last state into the answer. Design {count} different states for that. A \
state must hold all that the answer needs, and be simple to update: a mean, say, needs a sum and a count.

Write each design as a JSON object between <carry> and </carry>, with these keys:
- "start": the state before the first element, as any JSON value.
- "prompt": the prompt for one part. It must hold {{{{ state }}}} and {{{{ list }}}}, say how each element \
changes the state, and ask for the reply to end with the JSON object {{"state": the new state}}.
- "finish": the last prompt. It must hold {{{{ state }}}}, and ask for the answer in just the form that the \
prompt above asks for.
{fields}"""

_EACH_REQUEST = """\
A language model is sent the prompt below, with a long list in place of {{{{ list }}}}, and often gets it wrong.

<prompt>
{prompt}
</prompt>

{rows}

We will ask it for one result for each element instead, and combine the results in code. A result must follow from its \
own element alone. Design up to {count} ways to do that, or none if it cannot be done.

Write each design as a JSON object between <each> and </each>, with these keys:
- "prompt": the question to ask of each element. It holds neither the list nor the form of the reply.
- "kind": of one result: "int", "decimal", "bool", "text", "list" or "record".
- "examples": an object that maps one element of each sort to its right result.
- "combine": "sum" (onto the start, if the prompt has one), "count" (of true results), "mean", "min", "max", "last" or \
"join" (into one list). For records, {{"sum": "FIELD", "by": "OTHER"}} gives a total for each value of OTHER, and \
with "pick": "max" or "min" beside those, the one value that has the greatest or least.
{fields}"""


class Proposer:
    """Asks a model for more to try on a task. `rows` are those for choosing, so it sees none that confirms."""

    def __init__(self, ask: Callable[[list[Message]], Awaitable[Reply]], task: Task[Any], rows: Sequence[Item]) -> None:
        self._ask, self._task, self._rows = ask, task, rows[:_SHOWN_ROWS]

    async def wordings(self, failed: list[Trial], layout: str) -> list[Wording]:
        """Carries where the task can take one, and otherwise templates."""
        return await (self._carries(layout) if self._task.can_take_a_carry else self._templates(failed, layout))

    async def eaches(self) -> list[Each]:
        """The proposals that this task's file could hold."""
        eaches: list[Each] = []
        for keys in await self._designs("each", _EACH_REQUEST, "The prompt"):
            keys.pop("choices", None)
            with suppress(UserError, ValueError, TypeError, RecursionError):
                each = each_of(validate(EachKeys, keys), self._task.row_field_names, name=f"proposed-{len(eaches) + 1}")
                check_combines_to_an_answer(each, cast(DataTask, self._task))
                eaches.append(each)
        return eaches[:_CARRIES]

    async def _templates(self, failed: list[Trial], layout: str) -> list[Wording]:
        # The shortest failures show most of the trace for their tokens.
        shown = sorted(dict.fromkeys(trial.shown for trial in failed), key=len)[:_TRACES]
        failures = "\n\n".join(f"Failure {number}\n{text}" for number, text in enumerate(shown, 1))
        reply = await self._ask([user(_REQUEST.format(failures=failures, count=_PROPOSALS))])
        found = re.findall(rf"<template>([^<]{{2,{_LONGEST}}})</template>", reply.answer)
        texts = [re.sub(r"(?i)^at each step, write down ", "", " ".join(text.split())).rstrip(".") for text in found]
        distinct = list(dict.fromkeys(filter(None, texts)))[:_PROPOSALS]
        return [Wording(f"proposed-{number}", layout, text) for number, text in enumerate(distinct, 1)]

    async def _carries(self, layout: str) -> list[Wording]:
        """The proposals that a task file could hold. The others are passed over."""
        carries: list[Wording] = []
        for keys in await self._designs("carry", _CARRY_REQUEST, "Both prompts"):
            with suppress(UserError, ValueError, TypeError, RecursionError):
                # A model's own pattern could take for ever to match, so the state is always read from JSON.
                keys["answer"] = {"json": "state"}
                carry = carry_of(keys, self._task.row_field_names, f"proposed-{len(carries) + 1}")
                carries.append(Wording(None, layout, carry=carry))
        return carries[:_CARRIES]

    async def _designs(self, tag: str, request: str, prompts: str) -> list[dict[str, Any]]:
        """Show the task's prompt and some rows, and give the JSON objects that come back between these tags."""
        task, shown, designs = self._task, [], []
        for number, row in enumerate(self._rows, 1):
            about = f"List {number} has {len(row.input)} elements, and its right answer is {task.show(row.truth)}."
            shown.append(f"{about} It begins:\n{task.inline(row.input[:_SHOWN_ELEMENTS])}")
        fields = ", ".join(f"{{{{ {name} }}}}" for name in task.row_field_names)
        values = {"prompt": task.question.strip(), "rows": "\n\n".join(shown), "count": _CARRIES}
        reply = await self._ask(
            [user(request.format(**values, fields=fields and f"{prompts} may also hold {fields}.").strip())]
        )
        for text in dict.fromkeys(re.findall(rf"<{tag}>(.*?)</{tag}>", reply.answer[: 10 * _LONGEST_CARRY], re.DOTALL)):
            with suppress(ValueError, RecursionError):
                if len(text) <= _LONGEST_CARRY:
                    designs.append(json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False))
        return designs
