"""The trace reader's verdicts on replies of the committed study, against the labels in trace_labels.csv."""

import asyncio
import csv
from pathlib import Path

from benchmarks.harness import REPOSITORY
from cotscope.scoring.stage import graded_items
from cotscope.store import Record, Store
from cotscope.study import Study, load_study
from cotscope.study.replay import Replay
from cotscope.traces.verdicts import Verdict


async def verdicts_by_key(study: Study, model: str) -> dict[str, Verdict | None]:
    replay = Replay(study, model, Store(Record(study.layout.record(model))), look=False)
    return {
        checked.call.reply.key: checked.verdict
        for shard in study.shards(model)
        for _, graded in (await graded_items(replay, shard))[0]
        for checked in graded.calls
    }


def main() -> None:
    study = load_study(REPOSITORY)
    labels = list(csv.DictReader(Path(__file__).with_name("trace_labels.csv").read_text("utf-8").splitlines()))
    print("| model | traces | labelled wrong | read | same first wrong step | same step and kind |")
    print("|---|---|---|---|---|---|")
    for model in dict.fromkeys(label["model"] for label in labels):
        verdicts = asyncio.run(verdicts_by_key(study, model))
        own = [label for label in labels if label["model"] == model]
        wrong = [label for label in own if label["step"]]
        read = [(label, verdict) for label in own if (verdict := verdicts[label["key"]])]
        same_step = [(label, verdict) for label, verdict in read if label["step"] == str(verdict.step or "")]
        same_kind = [label for label, verdict in same_step if label["kind"] == (verdict.kind or "")]
        print("|", model, "|", *(f"{len(group)} |" for group in (own, wrong, read, same_step, same_kind)))


if __name__ == "__main__":
    main()
