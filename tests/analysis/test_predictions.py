"""The first wrong step that the weights predict, against that of the model's own chain."""

import pandas as pd

from cotscope.analysis.probes import probes_in
from cotscope.analysis.scores import read_scores
from cotscope.report.tables.probes import tables
from tests.support.solvers import problem

LENGTH = 8
# For each item: where and how the weights leave the trace, and the step that the chain gets wrong.
ITEMS = [
    ({3: "wrong", 5: "wording"}, 3),
    ({}, None),
    ({2: "wrong"}, 6),
    ({}, 4),
    ({1: "wording", 5: "wrong"}, 5),
    ({7: "wrong"}, "unreadable"),
    *[({4: "wrong"}, 4)] * 6,
]


def measured(item_ids):
    labels = {"model": "m", "task": "count", "template": "correct", "layout": "flat", "method": "weights"}
    chances = {"read": 0.9, "read_wrong": 0.1, "update": 0.9, "update_wrong": 0.1}
    chances |= dict.fromkeys(["recall", "recall_wrong", "lookalike"], float("nan"))
    rows = [
        {"item_id": name, "view": "full", "position": step, "length": LENGTH, "greedy": leaves.get(step)}
        for name, (leaves, _) in zip(item_ids, ITEMS, strict=True)
        for step in range(1, LENGTH + 1)
    ]
    return probes_in(pd.DataFrame(rows).assign(lengths=str(LENGTH), **labels, **chances), apart_by="lengths")


def test_each_prediction_meets_the_chain_of_its_own_item(serve, folder):
    slips = {}

    def chain(body):
        letters = problem(body)[2]
        slip, count, lines = slips[tuple(letters)], 0, []
        for step, letter in enumerate(letters, 1):
            count += (letter == "a") + 2 * (step == slip)
            lines.append(f"{step}. {letter} -> {count}")
        return "\n".join([*lines * (slip != "unreadable"), f"{{Result: {count}}}"])

    study = folder(serve(chain).url, lengths=[LENGTH], items=len(ITEMS), conditions=["cot+correct"])
    loaded = study.load()
    items = [one.item for shard in loaded.shards("m") for one in loaded.problems(shard)]
    slips |= {tuple(item.input): slip for item, (_, slip) in zip(items, ITEMS, strict=True)}
    assert len(slips) == len(ITEMS)
    (experiment,) = read_scores(study.score().root / "data/scores").experiments
    experiment.probes = measured([item.id for item in items])
    (row,) = next(table for table in tables(experiment, []) if table.name == "predictions").records
    shares = [row[name] for name in ("same_first_wrong_step", "predicted_faultless", "written_faultless")]
    assert (row["items"], shares) == (10, [0.8, 0.2, 0.1])
