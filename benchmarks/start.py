"""`cotscope run` on 64 calls in a new study, beside a forced rerun that has nothing to ask."""

import json
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness import CONCURRENCY, fetch, measure, scripted_server

COTSCOPE = [sys.executable, "-m", "cotscope"]


def main() -> None:
    firsts, reruns = [], []
    with scripted_server() as address:
        experiment = {"tasks": ["count"], "lengths": [50], "items": CONCURRENCY}
        params = {
            "seed": 0,
            "models": {"m": {"name": "m", "base_url": f"{address}/v1"}},
            "experiments": {"e": experiment},
        }
        for _ in range(3):
            with TemporaryDirectory() as name:
                measure([*COTSCOPE, "init", "."], study := Path(name))
                (study / "params.yaml").write_text(json.dumps(params))
                firsts.append(measure([*COTSCOPE, "run"], study).seconds)
                reruns.append(measure([*COTSCOPE, "run", "--force"], study).seconds)
            if (asked := fetch(f"{address}/totals")["calls"]) != CONCURRENCY:
                raise SystemExit(f"the server was asked {asked:.0f} times")
    first, rerun = median(firsts), median(reruns)
    print(f"first run {first:.1f} s, forced rerun {rerun:.1f} s: {first / rerun:.2f} times")


if __name__ == "__main__":
    main()
