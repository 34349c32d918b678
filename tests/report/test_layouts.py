"""A flat list against a numbered one."""

import pytest

from tests.support.server import completion
from tests.support.solvers import counting
from tests.support.studies import read_csv


def both_layouts(folder, url, **numbered):
    study = folder(url, lengths=[8], conditions=["cot+correct"], layout="flat")
    study.params["experiments"]["numbered"] = study.experiment | {"layout": "numbered", "items": 6} | numbered
    return study.report()


@pytest.mark.lengthy
def test_steps_are_compared_apart_from_the_token_limit(serve, folder):
    def cut_off_when_flat(body):
        trace = counting(body, lambda _: False)
        return completion(trace.rpartition("{")[0] + "9. a -> count", "length") if "List:" in str(body) else trace

    reports = both_layouts(folder, serve(cut_off_when_flat).url).root / "reports"
    rows = [
        [row[name] for name in ("chains_with", "n", "flat", "numbered")] for row in read_csv(reports / "layouts.csv")
    ]
    assert rows == [["right answer", "6", "0.0", "1.0"], ["8 right steps", "6", "1.0", "1.0"]]
    assert (reports / "layouts.png").exists()


@pytest.mark.lengthy
def test_a_wrong_last_step_counts(serve, folder):
    def slips_when_flat(body):
        return counting(body, lambda index: index == 7 and "List:" in str(body))

    rows = read_csv(both_layouts(folder, serve(slips_when_flat).url).root / "reports/layouts.csv")
    assert [(row["flat"], row["numbered"]) for row in rows] == [("0.0", "1.0")] * 2


@pytest.mark.lengthy
def test_layouts_are_not_compared_where_the_examples_differ_too(serve, folder):
    assert not list((both_layouts(folder, serve().url, examples=2).root / "reports").glob("layouts.*"))
