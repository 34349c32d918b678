"""A user's text stays out of git, and a clone can still be checked against."""

import gzip
import io
import json
import re

import pandas as pd
import pytest

from cotscope.commands.score import score_replies
from tests.support.ledgers import bookkeeper, example_in
from tests.support.studies import sh

pytestmark = pytest.mark.lengthy


def committed_text(root):
    """Of every file in the last commit, unpacked."""
    texts = {}
    for name in sh(root, "git", "ls-files").splitlines():
        data = (root / name).read_bytes()
        if name.endswith(".parquet"):
            data = pd.read_parquet(io.BytesIO(data)).to_csv().encode()
        texts[name] = (gzip.decompress(data) if name.endswith(".gz") else data).decode(errors="replace")
    return texts


def test_diagnose_keeps_rows_replies_and_the_page_in_dvcs_cache(serve, tmp_path):
    rows = (example_in(tmp_path) / "ledger.jsonl").read_text().splitlines()[:100]
    (tmp_path / "ledger.jsonl").write_text("\n".join(rows).replace("We pay", "We, Zanzibar Ltd, pay"))
    server, study = serve(lambda body: bookkeeper(body, steps=True)), tmp_path / "study"
    command = ["cotscope", "diagnose", study, "--task", "ledger.yaml", "--model", "m", "--base-url", server.url]
    assert "dvc push" in sh(tmp_path, *command, "--target", 0.7)
    assert "Zanzibar" in str(server.requests)
    sh(study, "sh", "-ec", "git add --all; git commit --quiet -m Run; git clone --quiet . ../clone")
    texts = committed_text(study)
    assert [name for name, text in texts.items() if "Zanzibar" in text] == []
    assert [name for name in texts if re.match(r"data/|reports/(recipes|index)|custom/.*jsonl$", name)] == []
    assert any(name.endswith(".png") for name in texts)
    sh(tmp_path / "clone", "cotscope", "check", "--against", "HEAD")

    pipeline = (study / "dvc.yaml").read_text()
    sh(study, "cotscope", "pin")
    assert (study / "dvc.yaml").read_text() == pipeline
    sh(study, "sh", "-ec", "dvc remote add --default store ../store; git commit --quiet -am Remote; dvc push")
    sh(tmp_path / "clone", "sh", "-ec", "git pull --quiet; dvc pull")
    assert (tmp_path / "clone/reports/index.html").read_bytes() == (study / "reports/index.html").read_bytes()

    (copy := study / "custom/ledger.yaml").write_text(copy.read_text() + "# an edit of mine\n")
    assert "may hold edits of yours" in sh(tmp_path, *command, fails=True)


def test_a_scored_logs_text_is_ignored_by_git(tmp_path):
    rows = [{"input": f"Zanzibar {n}?", "truth": 1, "response": "Zanzibar, I guess"} for n in range(9)]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (out := tmp_path / "out").mkdir()
    (out / ".gitignore").write_text("*.mine")
    (out / "notes.mine").write_text("Zanzibar")
    score_replies(tmp_path / "log.jsonl", out, [])
    sh(out, "sh", "-ec", "git init --quiet; git add --all; git commit --quiet -m Scores")
    texts = committed_text(out)
    assert ([name for name, text in texts.items() if "Zanzibar" in text], "cells.csv" in texts) == ([], True)
