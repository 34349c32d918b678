"""The trace reader on free prose, against the labels that stand beside each reply.

A label is the first element after which the written state is wrong, or the first that a trace does not reach.
The k-th step takes the k-th element, unless it says that it takes several, or the trace lists only the a's.
A plan, a total, or one sentence that lists places has no steps.
A surplus step is put down to the last element. An unwrapped position, or a count of the right parity, is no error.
The reader was fitted to free_traces.jsonl. Fit nothing to unseen_traces.jsonl without replacing that file.
It holds 244 replies of granite-3.3-2b (seed 14), then 104 of SmolLM3-3B (seed 15), labelled without the reader.
"""

import json
from pathlib import Path

from cotscope import read_trace
from cotscope.statistics import share

TRACES = Path(__file__).with_name("free_traces.jsonl")
UNSEEN = Path(__file__).with_name("unseen_traces.jsonl")


def hits_in(path: Path) -> dict[str, list[bool]]:
    found, faultless, stepless = list[bool](), list[bool](), list[bool]()
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        verdict = read_trace(row["task"], row["input"], row["response"])
        mark = verdict and verdict.first_wrong_step
        if row["first_wrong_step"]:
            found.append(mark == row["first_wrong_step"])
        elif row.get("has_steps", True):
            faultless.append(mark is not None)
        else:
            stepless.append(mark is not None)
    return {"first wrong steps found": found, "faultless traces marked": faultless, "stepless replies marked": stepless}


def figure(hits: list[bool]) -> str:
    if not hits:
        return "–"
    found = share(sum(hits), len(hits))
    return f"{sum(hits)} of {len(hits)}, {found.value:.0%} ({100 * found.low:.0f} to {100 * found.high:.0f})"


def table() -> str:
    fitted, unseen = hits_in(TRACES), hits_in(UNSEEN)
    lines = ["| share, with its 95% interval | fitted | unseen |", "|---|---|---|"]
    lines += [f"| {name} | {figure(fitted[name])} | {figure(unseen[name])} |" for name in fitted]
    return "\n".join(lines)


if __name__ == "__main__":
    print(table())
