"""The time to score one real reply, beside that of another installation, such as an earlier release."""

import argparse
import asyncio
import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.free_traces import TRACES
from benchmarks.harness import REPOSITORY
from cotscope.protocols import COT, condition_of
from cotscope.store import Record, Store
from cotscope.study import load_study
from cotscope.study.replay import Replay
from cotscope.tasks import OF_THE_PAPERS

# One reply of each task goes first, so that what is done once for a task is not counted.
TIMER = """
import sys, time
from pathlib import Path
try:
    from cotscope.scoring.logs.grading import score_file
except ImportError:
    from cotscope.scoring.recorded import score_file  # up to release 0.2.0
folder = Path(sys.argv[1])
score_file(folder / "first.jsonl", folder, {})
began = time.process_time()
score_file(folder / "all.jsonl", folder, {})
print(time.process_time() - began)
"""


async def committed_chains() -> list[dict[str, Any]]:
    study, rows = load_study(REPOSITORY), {}
    for model in study.params.models:
        replay = Replay(study, model, Store(Record(study.layout.record(model))), look=False)
        for shard in (one for one in study.shards(model) if condition_of(one.cell.condition).protocol is COT):
            for one in await replay.items(shard):
                reply = one.found[0][0]
                row = {"task": shard.cell.task, "input": one.problem.item.input, "response": reply.text}
                rows[reply.key] = row | {"finish_reason": reply.finish_reason}
    # Every release has these tasks.
    return [row for row in rows.values() if row["task"] in OF_THE_PAPERS]


def milliseconds(pythons: list[str], rows: list[dict[str, Any]]) -> list[float]:
    with TemporaryDirectory() as folder:
        for name, some in (("first", {row["task"]: row for row in rows}.values()), ("all", rows)):
            Path(folder, f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in some))
        runs = [
            [float(subprocess.check_output([one, "-c", TIMER, folder], cwd=folder)) for one in pythons]
            for _ in range(3)
        ]
    return [1000 * median(times) / len(rows) for times in zip(*runs, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the Python of the other installation")
    pythons = [sys.executable, str(parser.parse_args().other.absolute())]
    free = [json.loads(line) for line in TRACES.read_text("utf-8").splitlines()]
    free = [{name: row[name] for name in ("task", "input", "response")} | {"finish_reason": "stop"} for row in free]
    for name, rows in (("free prose", free), ("the committed study", asyncio.run(committed_chains()))):
        ours, theirs = milliseconds(pythons, rows)
        print(f"| {name} | {len(rows):,} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
