"""A finished search is scored from what it chose, so a better reader changes estimates and never purchases."""

import json

import pytest

from cotscope.replies import Reading
from cotscope.tasks.reading import TraceReading
from tests.support.solvers import growing

pytestmark = pytest.mark.lengthy
DESIGN = {"conditions": None, "items": None, "lengths": [30], "target": 0.7, "search": ["horizon", "fix"]}


def searched(study):
    (facts,) = json.loads((study.score().root / "data/scores/study.json").read_text())["searches"]
    return facts


@pytest.fixture
def finished(serve, folder):
    server = serve(growing)
    study = folder(server.url, **DESIGN, keep=["template", "layout"])
    return study, server, searched(study)


def read_every_third_reply_one_higher(monkeypatch):
    reading_of = TraceReading.reading_of

    def other_reading(task, reply, *place):
        reading = reading_of(task, reply, *place)
        return Reading(reading.value + 1) if int(reply.key, 16) % 3 == 0 else reading

    monkeypatch.setattr(TraceReading, "reading_of", other_reading)


def test_another_reader_changes_the_estimates_and_buys_nothing(finished, monkeypatch):
    study, server, before = finished
    bought = len(server.requests)
    read_every_third_reply_one_higher(monkeypatch)
    after = searched(study)
    assert len(server.requests) == bought
    assert [chain[-1] for chain in after["chains"]] == [chain[-1] for chain in before["chains"]]
    was, now = before["fix"]["tried"][-1], after["fix"]["tried"][-1]
    assert (was["verdict"], now["verdict"]) == ("confirmed", "rejected")
    assert (now["items"], now["chunk_size"]) == (was["items"], was["chunk_size"])
    assert after["turned"] > before["turned"] == 0
    assert "searches anew" in " ".join((study.report().root / "reports/answers.txt").read_text().split())

    monkeypatch.setenv("COTSCOPE_AFRESH", "1")
    study.experiment["budget"] = {"max_calls": bought + 200}
    assert searched(study)["turned"] == 0
    assert len(server.requests) > bought


def test_a_new_name_keeps_the_choices_and_a_new_target_does_not(finished):
    study, _, before = finished
    study.params["experiments"] = {"renamed": study.experiment}
    assert searched(study) == before | {"experiment": "renamed"}
    assert len(list(study.root.glob("data/replies/m/_search-*"))) == 1
    study.experiment["target"] = 0.3
    assert searched(study)["fix"]["tried"][-1]["chunk_size"] > before["fix"]["tried"][-1]["chunk_size"]


def test_replies_that_are_lost_are_bought_again_and_not_counted_as_failures(finished):
    study, _, before = finished
    for path in [*study.root.glob("data/replies/m/*.parquet"), *study.root.glob(".cotscope/journal/m/*.gz")]:
        path.unlink()
    assert searched(study) == before
