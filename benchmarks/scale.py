"""Time and memory of every stage at the first paper's scale, with replies of 2 kB, and at multiples of it."""

import argparse
from statistics import median

from benchmarks.harness import fetch, scratch_study, scripted_server, stage

STAGES = ("datasets", "generate", "score", "report")
DESIGN = {"report": "sui", "tasks": ["count", "parity", "cycle"], "lengths": [50, 80, 100]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("items", type=int, nargs="*", default=[1000, 10_000], help="items a cell")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(f"| calls | {' | '.join(STAGES)} |\n|---|---|---|---|---|")
    with scripted_server(size=2000) as address:
        for items in options.items:
            runs = []
            for _ in range(options.repeats):
                with scratch_study({"name": "m", "base_url": f"{address}/v1"}, items=items, **DESIGN) as folder:
                    runs.append([stage(folder, name) for name in STAGES])
                calls = fetch(f"{address}/totals")["calls"]
            cells = [
                f"{median(run.seconds for run in same):.0f} s, {median(run.megabytes for run in same):.0f} MB"
                for same in zip(*runs, strict=True)
            ]
            print(f"| {calls:,.0f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
