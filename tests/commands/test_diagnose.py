"""`cotscope diagnose` and `cotscope solve`, as the tutorial has them."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest

from cotscope.commands.diagnose_params import DiagnoseOptions, params_for
from cotscope.commands.init import DEFAULT_MODEL
from cotscope.files import Layout
from cotscope.tasks import built_in
from tests.support.ledgers import EXAMPLE, bookkeeper, example_in, rows_of, with_ledger
from tests.support.probed import stepper
from tests.support.processes import start, wait_for
from tests.support.solvers import growing
from tests.support.studies import environment, sh
from tests.test_docs import ADDRESS, blocks

pytestmark = pytest.mark.lengthy


def answer_in(study):
    (answer,) = json.loads((study / "reports/answers.json").read_text())
    return answer


def test_the_tutorial(serve, tmp_path):
    server, (diagnose, solve) = serve(bookkeeper), blocks("guides/tutorial.md", "sh")
    assert blocks("guides/tutorial.md", "yaml") == [(EXAMPLE / "ledger.yaml").read_text()]
    assert sh(EXAMPLE, sys.executable, "make_rows.py", 600, 0) == (EXAMPLE / "ledger.jsonl").read_text()
    said = sh(example_in(tmp_path), "sh", "-ec", diagnose := diagnose.replace(ADDRESS, server.url))
    answer, measured = answer_in(tmp_path / "ledger-study"), list(map(json.dumps, server.requests))
    assert (
        said.index("will likely take")
        < said.index("Running stage")
        < said.index("  Today")
        < said.index("cotscope solve")
        < said.index("Ranges in brackets are 95% intervals.")
        < said.index("The evidence is in ledger-study/reports/index.html")
    )
    short = said[said.index("my-model on ledger") :].partition("\n\n")[0]
    assert len(short.split()) < 100
    assert not [hint for hint in ("git add", "autostage", "Use `dvc push`", "How far") if hint in said]
    assert 21 <= answer["horizon"]["length"] <= 28
    assert (answer["causes"][0]["cause"], answer["fix"]["confirmed"], answer["fix"]["chunk_size"] <= 14) == (
        "chunk_size",
        True,
        True,
    )
    again = sh(tmp_path, "sh", "-ec", f"{diagnose.strip()} --details")
    assert ("Running stage" in again, "How far" in again) == (False, True)

    params = (tmp_path / "ledger-study/params.yaml").read_bytes()
    elsewhere = diagnose.replace(server.url, serve(bookkeeper).url)
    assert "came from another address" in sh(tmp_path, "sh", "-ec", elsewhere, fails=True)
    assert (tmp_path / "ledger-study/params.yaml").read_bytes() == params

    (printed,) = (line for line in short.splitlines() if "cotscope solve" in line)
    assert 'whose rows have "events", "opening"' in sh(tmp_path, "sh", "-ec", printed, fails=True)
    (tmp_path / "inputs.jsonl").write_text('{"opening": 10, "events": ["We pay $2.50 for stock."]}\n')
    sh(tmp_path, "sh", "-ec", printed)
    assert rows_of(tmp_path / "answers.jsonl")[0]["answer"] == 7.5
    (tmp_path / "answers.jsonl").unlink()

    sh(tmp_path, "sh", "-ec", solve)
    rows = rows_of(tmp_path / "answers.jsonl")
    assert [row["events"] for row in rows] == [row["events"] for row in rows_of(tmp_path / "new.jsonl")]
    assert sum(row["answer"] == row["closing"] and row["failure"] is None for row in rows) >= 45

    # On the rows that were measured, every request of the search under this recipe is made again, byte for byte.
    asked, server.delay = len(server.requests), 0.002
    command = [
        "cotscope",
        "solve",
        tmp_path / "ledger-study" / answer["fix"]["recipe"],
        "ledger.jsonl",
        "--out",
        "again.jsonl",
    ]
    with start(SimpleNamespace(root=tmp_path), [*command, "--concurrency", "4"]) as process:
        wait_for(server, asked + 100, process)
        os.killpg(process.pid, signal.SIGKILL)
    sh(tmp_path, *command)
    again = list(map(json.dumps, server.requests[asked:]))
    assert len(again) <= len(set(again)) + 4
    assert len(set(again) & set(measured)) >= answer["fix"]["items"] * 1.5


@pytest.mark.parametrize("higher", [10, "inf"])
def test_a_cap_is_kept_even_if_replies_are_far_dearer_than_planned_and_a_higher_one_goes_on(serve, tmp_path, higher):
    probed = stepper(misreads=lambda seen: 0.3 * (not seen.numbered))

    def behave(body):
        answer = (
            growing({"messages": [one for one in body["messages"] if one["role"] == "user"][-1:]})
            if "work so far" not in str(body)
            else {"choices": [{"finish_reason": "stop", "message": {"content": probed(body)}}]}
        )
        return answer | {"usage": {"prompt_tokens": 400, "completion_tokens": 1000}}

    server = serve(behave)
    command = [
        "cotscope",
        "diagnose",
        "s",
        "--task",
        "count",
        "--model",
        "m",
        "--base-url",
        server.url,
        "--length",
        30,
        "--target",
        0.7,
    ]
    assert "--price" in sh(tmp_path, *command, "--max-cost", 0.1, fails=True)
    assert "known so far" in sh(tmp_path, *command, "--price", "0/1")
    assert 90 <= len(server.requests) <= 100
    sh(tmp_path, *command, "--max-cost", higher)
    answer = answer_in(tmp_path / "s")
    assert (answer["causes"][0]["cause"], answer["fix"]["confirmed"]) == ("lost_place", True)
    assert "another model" in sh(tmp_path, *command, "--model", "other", fails=True)


def test_an_answer_that_is_no_state_is_pointed_out(serve, folder):
    study = with_ledger(
        folder(serve(lambda _: '{"balance": 1}').url, conditions=None, search="fix", target=0.5), rows=40
    )
    assert "may not be a state" in " ".join(answer_in(study.report().root)["notes"])


def test_at_a_terminal_it_states_its_cap_and_asks_before_it_buys(serve, tmp_path):
    server, (ours, theirs) = serve(), pty.openpty()
    options = "--task", "count", "--length", "10", "--model", "m", "--base-url", server.url, "--price", "1/1"
    command = ["cotscope", "diagnose", "study", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stdin=theirs, stdout=theirs, stderr=theirs):
        os.close(theirs)
        os.write(ours, b"n\n")
        said = ""
        with suppress(OSError):
            while piece := os.read(ours, 65536):
                said += piece.decode(errors="replace")
    assert ("will not spend more than $10" in said, "nothing was asked" in said, server.requests) == (True, True, [])


@pytest.mark.parametrize("engine", ["embedded", "openvino"])
def test_a_proposer_on_a_local_engine_has_room_for_its_prompt(tmp_path, engine):
    asked = DiagnoseOptions("count", *[None] * 8, prefill=False, engine=engine, proposer=DEFAULT_MODEL)
    _, proposer = params_for(asked, built_in("count"), Layout(tmp_path))["models"].values()
    assert proposer["max_tokens"] < proposer["context"] / 2
