"""The time that `Compactor.compact` takes on a long conversation whose summaries are stored.

uv run python -m benchmarks.compactor
"""

import json
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat
from types import SimpleNamespace

from cotscope import Compactor, Model
from cotscope.solver.recipe_files import frozen_wording
from cotscope.tasks import built_in
from cotscope.tasks.prompts.prompter import Prompter

TURNS = (200, 2000, 20_000)
# The longest conversation that `orders` draws here. A longer one repeats it.
DRAWN = 2000


def summarise(**_: object) -> dict[str, object]:
    """Stands in for a model, which is asked only before the timing begins."""
    return {"choices": [{"finish_reason": "stop", "message": {"content": "The order holds 4820 bolts. " * 20}}]}


def main() -> None:
    task = built_in("orders")
    client = SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=summarise)))
    recipe = frozen_wording(Prompter(task), None, Model(name="scripted"))
    print("| turns | milliseconds |\n|---|---|")
    for turns in TURNS:
        system, *rest = task.instance(Random(0), min(turns, DRAWN)).messages
        messages = [system, *rest * max(1, turns // DRAWN)]
        with TemporaryDirectory() as folder:
            file = Path(folder, "recipe.json")
            file.write_text(json.dumps(recipe | {"policy": "compact-8", "chunk_size": 8, "votes": 1}))
            with Compactor.load(file, folder=folder, client=client) as compactor:
                compactor.compact(messages)
                bought = compactor.spent.calls
                seconds = median(repeat(partial(compactor.compact, messages), number=1, repeat=9))
                assert compactor.spent.calls == bought
        print(f"| {turns:,} | {1000 * seconds:.1f} |")


if __name__ == "__main__":
    main()
