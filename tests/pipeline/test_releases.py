"""What a release stored must open in every later one, and be enough: no key or prompt may drift.

tests/fixtures/format-1 was written by a scripted model, for every task under every protocol.
tests/fixtures/release-0.2.0 was too, with searches, probes and a task from data. Never write them anew.
"""

import gzip
import json
import pickle
import re
import shutil
import sys

import pandas as pd
import pytest
from ruamel.yaml import YAML

from cotscope import Model
from cotscope.report import write_reports
from cotscope.scoring import score_study
from cotscope.store.keys import Requests
from cotscope.study import load_study
from cotscope.sweep import generate
from cotscope.tasks import built_in
from tests.support.processes import task_run
from tests.support.solvers import counting, perfect
from tests.support.studies import FIXTURES, read_csv, sh

RELEASE = FIXTURES / "release-0.1.0"
SECOND = FIXTURES / "release-0.2.0"


def test_a_key_is_the_hash_that_the_docs_describe():
    """printf '%s' '[{"name":"m","revision":null},{"max_tokens":4096,"temperature":0.0},[],"item",0]' | sha256sum"""
    assert Requests(Model(name="m")).make([], 0, None, "item").key == "d6ac67f6f466e2deb7f7460bc0f4f26d"


@pytest.mark.parametrize("half", ["record", "journal"])
def test_a_study_of_format_1_opens_whole(tmp_path, monkeypatch, half):
    shutil.copy(FIXTURES / "format-1/params.yaml", tmp_path)
    shutil.copytree(
        FIXTURES / "format-1" / half, tmp_path / {"record": "data/replies", "journal": ".cotscope/journal"}[half]
    )
    for packed in tmp_path.glob(".cotscope/journal/*/*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    monkeypatch.setenv("COTSCOPE_OFFLINE", "1")
    study = load_study(tmp_path)
    for model in study.params.models:
        generate(study, model, None)
    score_study(study, tmp_path / "scores")
    expected = read_csv(FIXTURES / "format-1/outcomes.csv")
    assert pd.read_parquet(tmp_path / "scores/items.parquet")[list(expected[0])].to_dict("records") == expected


def test_a_program_written_against_the_first_release_runs(serve, folder, tmp_path):
    server = serve(
        lambda body: counting(body, lambda _: False) if "Count how often" in str(body["messages"]) else perfect(body)
    )
    said = sh(tmp_path, sys.executable, RELEASE / "program.py", server.url, folder(server.url).score().root)
    assert said.endswith("11 names work\n")


def test_modules_that_moved_keep_their_old_paths():
    from cotscope.tasks.count import Count

    assert type(built_in("count")) is Count
    assert pickle.loads(b"ccotscope.params\nModel\n.") is Model


@pytest.mark.lengthy
def test_a_study_of_the_first_release_runs_on_its_own_stages_and_flows(serve, folder, prefect):
    server = serve()
    study = folder(server.url).track()
    study.params = YAML(typ="safe").load(FIXTURES / "format-1/params.yaml")
    for model in study.params["models"].values():
        model["base_url"] = server.url
    shutil.copytree(RELEASE, study.root, dirs_exist_ok=True)
    shutil.copytree(FIXTURES / "format-1/record", study.root / "data/replies")
    pin = study.root / "pyproject.toml"
    pin.write_text(re.sub(r'release = ".*"', 'release = "0.1.0"', pin.read_text()))
    assert "will buy nothing" in study.sh("cotscope", "pin")
    study.sh("cotscope", "run")
    expected = read_csv(FIXTURES / "format-1/outcomes.csv")
    assert (study.items()[list(expected[0])].to_dict("records"), server.requests) == (expected, [])

    study.params["experiments"] = {"new": study.experiment | {"lengths": [23], "models": ["m"]}}
    study.sh("dvc", "repro", "generate@m")
    assert len(server.requests) == 10
    assert task_run(prefect[0], "m count L=23 cot items 0-9")["state_type"] == "COMPLETED"


def assert_holds(now, was):
    """Every released key has its released value. A later release may add keys."""
    if isinstance(was, dict):
        for key, value in was.items():
            assert_holds(now[key], value)
    elif isinstance(was, list):
        for one, other in zip(now, was, strict=True):
            assert_holds(one, other)
    else:
        assert now == was


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    """The study of 0.2.0, scored offline from its record or from its journal."""

    def scored(half):
        shutil.copytree(SECOND, tmp_path, dirs_exist_ok=True)
        shutil.copytree(SECOND / half, tmp_path / {"record": "data/replies", "journal": ".cotscope/journal"}[half])
        monkeypatch.setenv("COTSCOPE_OFFLINE", "1")
        study = load_study(tmp_path)
        for model in study.params.models:
            generate(study, model, None)
        score_study(study, tmp_path / "data/scores")
        return tmp_path

    return scored


@pytest.mark.lengthy
def test_the_second_releases_journal_gives_its_outcomes_answers_and_recipes(second_release):
    root = second_release("journal")
    expected = pd.read_csv(SECOND / "expected/outcomes.csv")
    assert pd.read_parquet(root / "data/scores/items.parquet")[list(expected)].to_csv() == expected.to_csv()
    write_reports(root / "data/scores", root / "reports")
    for name in ("answers.json", "diagnosis.json"):
        was, now = (json.loads((folder / name).read_bytes()) for folder in (SECOND / "expected", root / "reports"))
        if name == "answers.json":
            # That release counted a row twice where both a search and a condition had run it.
            assert (was[1]["horizon"]["chains"], now[1]["horizon"]["chains"]) == (48, 24)
            assert was[1]["horizon"]["low"] < now[1]["horizon"]["length"] < was[1].pop("horizon")["high"]
        assert_holds(now, was)
    for path in (SECOND / "recipes").iterdir():
        was, now = (json.loads(one.read_bytes()) for one in (path, root / "reports/recipes" / path.name))
        assert now | {"cotscope": "0.2.0"} == was


@pytest.mark.lengthy
def test_the_second_releases_program_runs_and_its_recipes_buy_nothing(second_release, serve):
    root = second_release("record")
    shutil.copytree(SECOND / "solver-journal", root / "solved/.cotscope/solver")
    said = sh(root, sys.executable, "program.py", serve().url)
    assert said.endswith("13 names work, and the recipes bought 0 calls\n")


@pytest.mark.lengthy
def test_a_study_of_the_second_release_runs_on_its_own_stages_and_flows(serve, folder, prefect):
    server = serve()
    study = folder(server.url).track()
    shutil.copytree(SECOND, study.root, dirs_exist_ok=True)
    shutil.copytree(SECOND / "record", study.root / "data/replies")
    study.params = YAML(typ="safe").load(SECOND / "params.yaml")
    for model in study.params["models"].values():
        model["base_url"] = server.url
    assert "will buy nothing" in study.sh("cotscope", "pin")

    study.params["experiments"]["new"] = study.experiment | {"lengths": [29], "models": ["counter"]}
    study.sh("dvc", "repro")
    assert len(server.requests) == 10
    assert task_run(prefect[0], "counter count L=29 cot items 0-9")["state_type"] == "COMPLETED"
