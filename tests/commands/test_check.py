import os
from random import Random

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cotscope import UserError
from cotscope.analysis.regressions import Results, compare
from cotscope.cli import app
from tests.support.solvers import counting


def slipping(rate):
    return lambda body: counting(body, lambda index: index == 20 and Random(str(body)).random() < rate)


def checked(study, *options):
    before = os.getcwd()  # noqa: PTH109
    os.chdir(study.root)
    try:
        result = CliRunner().invoke(app, ["check", *map(str, options)], catch_exceptions=False)
    finally:
        os.chdir(before)
    return result.exit_code, result.output


@pytest.mark.lengthy
def test_a_drop_from_87_to_20_percent_falls_short(serve, folder):
    server = serve(slipping(0.13))
    study = folder(server.url, lengths=[30], items=60).track().report()
    good = study.commit()
    status, said = checked(study)
    assert (status, "points would have shown" in said) == (0, True)
    assert checked(study, "--min-accuracy", 0.7, "--min-horizon", 25)[0] == 0
    server.behave, study.model["revision"] = slipping(0.8), "newer"
    study.report()
    for options in (["--against", good], [], ["--min-accuracy", 0.7], ["--min-horizon", 25]):
        status, said = checked(study, *options)
        assert (status, "FALLS SHORT" in said) == (3, True)
    other = folder(serve(slipping(0.13)).url, name="other", lengths=[30], items=60)
    other.params["seed"] = 1
    assert checked(study, "--against", other.report().root)[0] == 3
    assert checked(other, "--against", study.root)[0] == 0
    for options, words in (
        (["--against", "--output=x"], "neither a folder nor .* Commit a run"),
        (["--min-accuracy", 90], "write 0.9"),
    ):
        with pytest.raises(UserError, match=words):
            checked(study, *options)
    other.params["models"] = {"renamed": other.model}
    with pytest.raises(UserError, match="Models pair by slug"):
        checked(study, "--against", other.report().root)


@pytest.mark.parametrize(
    "runs", [pytest.param(40, marks=pytest.mark.lengthy), pytest.param(400, marks=pytest.mark.slow)]
)
def test_false_alarms_are_rare_over_many_cells(runs):
    rng = np.random.default_rng(0)
    labels = pd.MultiIndex.from_product([["m", "n"], ["count"], ["5", "9"], ["cot", "ssq-2"], map(str, range(100))])
    items = labels.to_frame(index=False, name=["model", "task", "lengths", "condition", "item_id"]).assign(
        experiment="e"
    )

    def results():
        return Results(items.assign(outcome=np.where(rng.random(len(items)) < 0.7, "correct", "wrong")), [])

    assert sum(any(one.falls_short for one in compare(results(), results())) for _ in range(runs)) <= 0.05 * runs


def test_what_has_vanished_falls_short(serve, folder):
    server = serve()
    before = folder(
        server.url, name="before", tasks=["count", "parity"], items=40, conditions=["cot", "ssq-2"]
    ).report()
    for name, changes, words in (
        ("fewer", {"tasks": ["count", "parity"], "items": 2}, "2 items are left of 40"),
        (
            "other",
            {"tasks": ["count", "parity"], "items": 40, "conditions": ["direct", "cot"]},
            "0 items are left of 40",
        ),
        ("gone", {"items": 40}, "m on parity had an accuracy, and has none now"),
    ):
        status, said = checked(folder(server.url, name=name, **changes).report(), "--against", before.root)
        assert (status, words in said) == (3, True)
