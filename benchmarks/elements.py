"""A million elements with one result for each: memory, how busy a slow server is kept, and going on after a kill."""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.harness import CONCURRENCY, fetch, scripted_server
from cotscope import Solver

TASK = """\
name: amounts
data: none.jsonl
kind: int
prompt: "Add these up: {{ list }}"
each: {prompt: "What is each amount?", kind: int, combine: sum}
"""
CHUNK_SIZE = 50


def amounts(count: int) -> Iterator[int]:
    rng = Random(0)
    return (rng.randrange(1000) for _ in range(count))


def solve(folder: Path, address: str, count: int) -> None:
    peaks = []

    def watch(progress: tuple[int, ...]) -> None:
        if progress[0] % (count // 4) == 0:
            peaks.append(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f}")

    model = {"name": "m", "base_url": f"{address}/v1"}
    with Solver(folder / "task.yaml", model, chunk_size=CHUNK_SIZE, echo=False, folder=folder) as solver:
        solution = solver.solve(map(str, amounts(count)), progress=watch)  # type: ignore[arg-type]
    print(f"{'right' if solution.answer == sum(amounts(count)) else 'wrong'}; peak MB by quarter: {', '.join(peaks)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--elements", type=int, default=1_000_000)
    count = parser.parse_args().elements
    with scripted_server(latency=0.2) as address, TemporaryDirectory() as name:
        (Path(name) / "task.yaml").write_text(TASK)
        killed, resumed = (multiprocessing.Process(target=solve, args=(Path(name), address, count)) for _ in range(2))
        killed.start()
        time.sleep(10)
        killed.kill()
        time.sleep(1)
        before = fetch(f"{address}/totals")
        resumed.start()
        resumed.join()
        after = fetch(f"{address}/totals")
    busy = after["waited"] / CONCURRENCY / (after["last_at"] - after["first_at"])
    again = before["calls"] + after["calls"] - count / CHUNK_SIZE
    print(f"killed after {before['calls']:,.0f} calls, of which {again:.0f} were bought again; then {busy:.1%} busy")


if __name__ == "__main__":
    main()
