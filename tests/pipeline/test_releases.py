"""What a release stored must open in every later one, and be enough: no key or prompt may drift.

tests/fixtures/format-1 was written by a scripted model, for every task under every protocol. Never write it anew.
"""

import gzip
import shutil
import sys

import pandas as pd
import pytest

from cotscope import Model
from cotscope.models.requests import Requests
from cotscope.scoring import score_study
from cotscope.study import load_study
from cotscope.sweep import generate
from tests.support.solvers import counting, perfect
from tests.support.studies import FIXTURES, read_csv, sh

RELEASE = FIXTURES / "release-0.1.0"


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
