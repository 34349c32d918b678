import sys

from cotscope.errors import plain_errors
from cotscope.study import load_study
from cotscope.sweep import Job, generate


async def fan_out(job: Job) -> None:
    # Prefect takes seconds to import. This runs in the flow's own process, so no call waits for that.
    from flows.sweep import sweep

    await sweep(job)


def main() -> None:
    generate(load_study(stored=True), sys.argv[1], fan_out)


if __name__ == "__main__":
    with plain_errors():
        main()
