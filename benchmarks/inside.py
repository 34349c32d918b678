"""A view of every step from the weights, beside a bare forward pass of transformers over the same tokens.

uv run --extra inside python -m benchmarks.inside HuggingFaceTB/SmolLM2-360M-Instruct
"""

import argparse
import threading
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psutil
import torch

from cotscope.files import Layout
from cotscope.measurements import WeightsFacts
from cotscope.models.weights.attention import NAME
from cotscope.models.weights.loading import Blueprint, default_dtype
from cotscope.models.weights.measuring import Measurer
from cotscope.models.weights.source import source_of
from cotscope.params.fields import validate
from cotscope.params.model import PINNED
from cotscope.params.sections import Params
from cotscope.study import Study


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds, and the most gigabytes that the process held meanwhile apart from mapped files."""
    done, peak = threading.Event(), [0.0]

    def watch() -> None:
        while not done.wait(0.02):
            memory = psutil.Process().memory_info()
            peak[0] = max(peak[0], (memory.rss - memory.shared) / 1e9)

    threading.Thread(target=watch).start()
    began = time.monotonic()
    work()
    done.set()
    return time.monotonic() - began, peak[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=PINNED)
    parser.add_argument("--length", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory-only", action="store_true", help="only the view with attention measured")
    options = parser.parse_args()
    experiment = {"tasks": "count", "lengths": options.length, "items": 1, "layout": "flat", "probe": {"inside": True}}
    settings = {"name": options.model, "engine": "embedded", "examples": 2}
    study = Study(validate(Params, {"models": {"m": settings}, "experiments": {"e": experiment}}), Layout(Path()))
    passes = {one.view: one for one in study.passes(study.shards("m", inside=True)[0])}
    facts = WeightsFacts(revision=PINNED[options.model], dtype=default_dtype())
    blueprint = Blueprint(source_of(study.params.models["m"], Path(), facts))
    measurer = Measurer(model := blueprint.load(), blueprint.tokenizer)
    ids = torch.tensor([blueprint.tokenizer.tokens(passes["full"]).ids], device=model.device)

    def bare(implementation: str, **asked: bool) -> None:
        model.set_attn_implementation(implementation)
        with torch.inference_mode():
            float(model(ids, use_cache=False, **asked).logits[0, -1, 0])

    def ours(view: str) -> None:
        """With nothing cached, though in a study the prompt's cache serves every view after the first."""
        model.set_attn_implementation(NAME)
        measurer.forget()
        measurer.measure(passes[view])

    ways: dict[str, Callable[[], None]] = {
        "bare forward pass": lambda: bare("sdpa"),
        "a masked view": lambda: ours("mask-states"),
        "a view with attention measured": lambda: ours("full"),
        "`output_attentions=True`": lambda: bare("eager", output_attentions=True),
    }
    ways = dict(list(ways.items())[2:3]) if options.memory_only else ways
    runs = list(zip(*([timed(work) for work in ways.values()] for _ in range(options.repeats)), strict=True))
    weights, first = model.get_memory_footprint() / 1e9, median(seconds for seconds, _ in runs[0])
    print(f"{ids.shape[1]:,} tokens, {weights:.1f} GB of weights in {facts.dtype}\n")
    print("| pass | seconds | ratio | peak, GB |\n|---|---|---|---|")
    for name, times in zip(ways, runs, strict=True):
        seconds = median(seconds for seconds, _ in times)
        print(f"| {name} | {seconds:.1f} | {seconds / first:.2f} | {max(peak for _, peak in times):.1f} |")


if __name__ == "__main__":
    main()
