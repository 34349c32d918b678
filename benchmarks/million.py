"""A million steps through `Solver`, on a scripted model that errs on 1% of steps; and how soon a solver is ready."""

import argparse
import resource
import sys
import time
from itertools import islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.harness import scripted_server

# The chunk size and the lead, by whether errors agree or scatter over four values.
RECIPES = {1: (10, 7), 4: (20, 6)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wrong_values", type=int, choices=RECIPES)
    parser.add_argument("--steps", type=int, default=1_000_000)
    options = parser.parse_args()
    (size, votes), rng, truth, peaks = RECIPES[options.wrong_values], Random(0), [0], list[float]()

    def letter() -> str:
        truth[0] += (drawn := rng.choice("ab")) == "a"
        return drawn

    def watch(progress: tuple[int, ...]) -> None:
        if progress[0] % (options.steps // 4) == 0:
            peaks.append(
                resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
            )

    with scripted_server(wrong_values=options.wrong_values) as address, TemporaryDirectory() as folder:
        began = time.monotonic()
        from cotscope import Solver

        with Solver(
            "count", {"name": "m", "base_url": f"{address}/v1"}, chunk_size=size, votes=votes, folder=Path(folder)
        ) as solver:
            ready = time.monotonic() - began
            solution = solver.solve(islice(iter(letter, ""), options.steps), progress=watch)  # type: ignore[arg-type]
    verdict = "right" if solution.answer == truth[0] else f"wrong ({solution.failure or solution.answer})"
    print(f"ready in {ready:.2f} s; {verdict} in {solution.calls:,} calls and {time.monotonic() - began:.0f} s")
    print(f"peak MB after each quarter: {', '.join(f'{peak:.0f}' for peak in peaks)}")


if __name__ == "__main__":
    main()
