"""Turn a clone of either public repository into a log that `cotscope score` reads.

Usage: python to_log.py CLONE > log.jsonl
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TASKS = {"cycle_navigation": "cycle", "parity_check": "parity"}
MODELS = {"gpt4": "gpt-4", "gpt35": "gpt-3.5", "llama3-70b": "llama-3-70b"}
# Ten of GPT-3.5's programs have logical operators too, and are left out.
PROGRAM = re.compile(
    r"(?P<code>a0=[^\n]*(?:\na\d [-+]?= a\d)+)\n\n[^<]*?Think.*?</prompt>\s*<response>\n(?P<response>.*?)\n</response>"
    r"\s*<ground-truth>\s*(?P<asked>a\d)=(?P<truth>-?\d+)",
    re.DOTALL,
)


def lists(clone: Path) -> Iterator[dict[str, Any]]:
    """Transformer-CoT keeps a batch's output for each model and length, and the inputs beside it."""
    for folder, task in TASKS.items():
        for results in sorted(clone.glob(f"{folder}/*_res/res_*_cot.jsonl")):
            (dataset,) = clone.glob(f"{folder}/datasets/*_{results.name.split('_')[1]}.jsonl")
            inputs = [json.loads(line)["string"] for line in dataset.read_text().splitlines()]
            # In one file the replies quote other lists than those beside it, so their inputs are not known.
            if not any(repr(list(one)) in results.read_text() for one in inputs):
                continue
            for row in map(json.loads, results.read_text().splitlines()):
                choice = row["response"]["body"]["choices"][0]
                yield {
                    "model": results.parent.name.removesuffix("_res").replace("_", "-"),
                    "task": task,
                    "input": list(inputs[int(row["custom_id"].split("-")[1])]),
                    "response": choice["message"]["content"],
                    "finish_reason": choice["finish_reason"],
                }


def programs(clone: Path) -> Iterator[dict[str, Any]]:
    """CodeSimulation keeps each prompt, reply and truth between tags, in one text file for each model."""
    for folder, model in MODELS.items():
        for log in clone.glob(f"logs/{folder}/code-exec-cot-nological.txt"):
            for found in filter(None, map(PROGRAM.search, log.read_text().split("<prompt>"))):
                if found["response"] == "None":  # a call that failed
                    continue
                yield {
                    "model": model,
                    "task": "variables",
                    "input": [*found["code"].splitlines(), f"print({found['asked']})"],
                    "response": re.sub(r"(</?)result>", r"\1answer>", found["response"]),
                    "truth": int(found["truth"]),
                }


if __name__ == "__main__":
    for row in (*lists(Path(sys.argv[1])), *programs(Path(sys.argv[1]))):
        print(json.dumps(row))
