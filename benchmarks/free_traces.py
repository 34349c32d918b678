"""The trace reader on SmolLM3-3B's own prose, against the labels in free_traces.jsonl."""

import json
from pathlib import Path

from cotscope import read_trace
from cotscope.core.statistics import share

TRACES = Path(__file__).with_name("free_traces.jsonl")


def table() -> str:
    rows = [json.loads(line) for line in TRACES.read_text("utf-8").splitlines()]
    pairs = [(row["first_wrong_step"], read_trace(row["task"], row["input"], row["response"])) for row in rows]
    marks = [(label, verdict and verdict.first_wrong_step) for label, verdict in pairs]
    figures = {
        "traces read": [verdict is not None for _, verdict in pairs],
        "faultless traces with a false mark": [mark is not None for label, mark in marks if label is None],
        "faulty traces whose first wrong step is found": [mark == label for label, mark in marks if label],
    }
    lines = ["| figure | count | share, with its 95% interval |", "|---|---|---|"]
    for name, hits in figures.items():
        found = share(sum(hits), len(hits))
        lines.append(
            f"| {name} | {sum(hits)} of {len(hits)} | {found.value:.0%} ({100 * found.low:.0f} to "
            f"{100 * found.high:.0f}) |"
        )
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
