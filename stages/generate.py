import sys

from cotscope.errors import plain_errors
from cotscope.study import load_study
from cotscope.sweep import Job, generate


async def flow(job: Job) -> None:
    # Prefect takes seconds to import, and is needed only where a reply is missing.
    from flows.generate import run_flow

    await run_flow(job)


def main() -> None:
    generate(load_study(stored=True), sys.argv[1], flow)


if __name__ == "__main__":
    with plain_errors():
        main()
