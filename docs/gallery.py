"""Writes the page of tasks: uv run python -m docs.gallery > docs/reference/tasks.md"""

from collections.abc import Iterator

from cotscope.params.sections import Span
from cotscope.parsing.values import to_json
from cotscope.tasks import BUILT_IN, Fold, built_in
from cotscope.tasks.items import draw_item
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of

HEAD = """\
# Tasks

Every built-in task, with an instance, its `cot` prompt and a faultless trace in each template. A template adds one
sentence to the prompt: "At each step, write down …". † marks our reconstructions. Only a fold can be cut into chunks.
The length is the number of elements, operations or digits.

`uv run python -m docs.gallery > docs/reference/tasks.md` writes this page."""


def paragraphs() -> Iterator[str]:
    yield HEAD
    for task in (built_in(name) for name in BUILT_IN if name not in ("orders", "hanoi")):
        length = 4 if isinstance(task, Fold) else 3
        item = draw_item(task, 1, Span(min=length, max=length), 0)
        start, part = (task.start, task.elements(item.input)) if isinstance(task, Fold) else (None, item.input)
        facts = [
            f"Level {task.level}" if task.level else "First paper",
            "a fold" if isinstance(task, Fold) else "no fold",
        ]
        yield f"## {task.name}"
        yield f"{'; '.join(facts)}; default lengths {', '.join(map(str, task.lengths))}."
        yield f"Input `{to_json(item.input)}`, truth `{to_json(item.truth)}`."
        yield f"```text\n{Prompter(task).solve(start, part, final=True)}\n```"
        for name, template in templates_of(task).items():
            yield f"`{name}`{' †' * template.reconstructed}: {template.writes}"
            yield f"```text\n{Prompter(task, template).worked(start, part)}\n```"
    orders, hanoi = built_in("orders"), built_in("hanoi")
    item = draw_item(orders, 1, Span(min=5, max=5), 0)
    yield "## orders"
    yield f"[A conversation](../guides/conversations.md), whose length is in turns. The truth here is {item.truth}."
    yield f"```text\n{orders.inline(item.input)}\nuser: {Prompter(orders).solve(None, item.input, final=True)}\n```"
    yield "## hanoi"
    yield "[A puzzle](../guides/puzzles.md), whose length is in disks."
    yield f"```text\n{Prompter(hanoi).solve(hanoi.start_of(3), 3, final=True)}\n```"


if __name__ == "__main__":
    print("\n\n".join(paragraphs()))
