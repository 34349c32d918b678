"""The engine `openvino`: its keys, its refusals, and the smallest model really converted and run."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest

from cotscope import Model, UserError
from cotscope.messages import user
from cotscope.models.openvino.convert import converted
from cotscope.params.model import PINNED
from cotscope.replies import Options
from cotscope.session import Session
from cotscope.store import Journal, Record, Store
from cotscope.store.keys import Requests, revision_for
from cotscope.store.weights import fetch

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = [user("Tell me a long story about a fox.")]


def key(recorded=None, **settings):
    model = Model(**{"name": SMALLEST, "engine": "openvino"} | settings)
    return Requests(model, revision_for(model, Path(), recorded or {})).make(STORY, 0, "item").key


def studied(folder, **model):
    study = folder(conditions=["cot+correct"], lengths=[2], items=3)
    study.params["models"]["m"] = {"name": SMALLEST, "engine": "openvino", "max_tokens": 40, "examples": 2} | model
    return study


def servers():
    children = psutil.Process().children()
    return [one for one in children if one.status() != "zombie" and "cotscope.models.openvino.server" in one.cmdline()]


def test_the_engine_the_revision_and_the_precision_enter_the_key(monkeypatch):
    usual = key()
    assert key(revision=PINNED[SMALLEST]) == usual
    assert key({"revisions": {f"{SMALLEST}@a-branch": PINNED[SMALLEST]}}, revision="a-branch") == usual
    assert len({usual, key(engine="embedded"), key(engine="openai"), key(revision="0" * 40), key(context=2048)}) == 5
    monkeypatch.setattr("cotscope.store.keys.OPENVINO_PRECISION", "int4")
    assert key() != usual


def test_the_key_is_the_released_one():
    assert key() == "453ed92651485e1422fcecedf82cbb22"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base_url": "http://localhost:1/v1"}, "base_url does not apply to engine: openvino"),
        ({"extra_body": {"top-p": 0.5}}, 'unknown setting "top-p". Did you mean "top_p"'),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        Model(name=SMALLEST, engine="openvino", **settings)


def test_without_the_extra_the_message_says_how_to_install_it(folder, monkeypatch):
    monkeypatch.setattr("cotscope.extras.find_spec", lambda name: None)
    with pytest.raises(UserError, match="uv sync --extra openvino"):
        studied(folder).generate()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"config.json": "{}"}, "has no chat template"),
        ({"chat_template.jinja": ""}, "has no weights as safetensors"),
        ({"chat_template.jinja": "", "config.json": '{"vision_config": {}}'}, "is a model for images and text"),
        (
            {"chat_template.jinja": "", "model.safetensors.index.json": '{"metadata": {"total_size": 1e13}}'},
            "converting own takes about 16,000.0 GB of memory",
        ),
        pytest.param(
            {"chat_template.jinja": "", "config.json": '{"model_type": "unheard"}', "model.safetensors": "no"},
            "Converting own failed .*unheard",
            marks=pytest.mark.live,
        ),
    ],
)
def test_a_model_that_cannot_be_converted_gets_one_message(folder, openvino, tmp_path, monkeypatch, files, message):
    monkeypatch.setenv("COTSCOPE_CACHE", str(tmp_path / "cache"))
    study = studied(folder, name="own")
    (study.root / "own").mkdir()
    for name, text in files.items():
        (study.root / "own" / name).write_text(text)
    with pytest.raises(UserError, match=f"models.m: .*{message}"):
        study.generate()
    assert not [path for path in (tmp_path / "cache").iterdir() if path.is_dir()]


def test_a_folder_whose_files_have_changed_is_not_taken_for_its_revision(tmp_path):
    (tmp_path / "model.safetensors").write_text("one")
    measured = revision_for(Model(name=str(tmp_path), engine="openvino"), Path(), {})
    (tmp_path / "model.safetensors").write_text("two")
    with pytest.raises(UserError, match="are not those of its revision"):
        revision_for(Model(name=str(tmp_path), engine="openvino", revision=measured), Path(), {})


def test_the_converter_ends_with_a_caller_that_is_killed(tmp_path):
    os.mkfifo(tmp_path / "pid")
    slow = [sys.executable, "-c", "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(60)"]
    code = f"from cotscope.models.openvino.convert import _run; _run({slow}, '.', 'Converting')"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as caller:
        converter = psutil.Process(int((tmp_path / "pid").read_text()))
        caller.kill()
    assert psutil.wait_procs([converter], timeout=20)[1] == []


def test_ctrl_c_while_a_model_is_fetched_does_not_wait_for_its_conversion(folder, openvino, monkeypatch):
    reached = []

    def interrupted(*_):
        signal.raise_signal(signal.SIGINT)
        reached.append("the conversion")
        raise UserError("Converting failed")

    monkeypatch.setattr("cotscope.models.openvino.engine.converted", interrupted)
    with pytest.raises(KeyboardInterrupt):
        studied(folder).generate()
    assert reached == []


@pytest.fixture(scope="module")
def running(openvino, tmp_path_factory):
    """Asks one server, which takes some seconds to start, for all the tests of this file."""
    model, root = Model(name=SMALLEST, engine="openvino", max_tokens=12, context=512), tmp_path_factory.mktemp("store")
    session = Session(model, Store(Record(root / "record"), Journal(root / "journal")))

    async def ask_all(calls):
        return await asyncio.gather(*(session.ask(**{"messages": STORY} | call) for call in calls))

    with asyncio.Runner() as runner:
        yield lambda *calls: runner.run(ask_all(calls))
        runner.run(session.__aexit__())


@pytest.mark.live
def test_a_greedy_reply_is_that_of_transformers(running, torch):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    question, source = [user("What is the capital of France?")], fetch(SMALLEST, PINNED[SMALLEST], Path(), True)
    (reply,) = running({"messages": question, "options": Options(max_tokens=7, logprobs=0)})
    tokenizer = AutoTokenizer.from_pretrained(source)
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt")
    reference = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).generate(
        **prompt, max_new_tokens=7, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    assert reply.prompt_tokens == prompt["input_ids"].shape[1]
    assert reply.text == tokenizer.decode(reference.sequences[0, reply.prompt_tokens :])
    first = json.loads(reply.logprobs)[0]["logprob"]
    assert first == pytest.approx(float(reference.logits[0].log_softmax(-1).max()), abs=0.1)


@pytest.mark.live
def test_a_reply_ends_by_itself_at_its_limit_or_at_the_context(running):
    ended, limited, overflown = running(
        {"messages": [user("What is the capital of France?")]}, {}, {"messages": [user("fox " * 600)]}
    )
    assert (ended.text, ended.failure) == ("The capital of France is Paris.", None)
    assert (limited.completion_tokens, limited.failure) == (12, "truncated")
    assert overflown.failure == "too_long"


@pytest.mark.live
def test_a_prefill_is_continued_with_its_space(running):
    (reply,) = running({"messages": [user("Count to ten.")], "options": Options("1, 2, 3, 4,", max_tokens=5)})
    assert reply.text == " 5, 6"


@pytest.mark.live
def test_samples_differ_from_each_other_and_follow_their_seeds_in_any_batch(running, tmp_path):
    samples = range(1, 41)
    together = [reply.text for reply in running(*({"sample": sample} for sample in samples))]
    assert len(set(together)) > 30

    async def alone():
        model = Model(name=SMALLEST, engine="openvino", max_tokens=12, context=512)
        async with Session(model, Store(Record(tmp_path / "record"), Journal(tmp_path / "journal"))) as session:
            return [(await session.ask(STORY, sample)).text for sample in samples]

    # A batch rounds otherwise, which turns some draws. Of 40 first words about 24 agree, and about 6 with other seeds.
    pairs = zip(together, asyncio.run(alone()), strict=True)
    assert sum(one.split()[:1] == other.split()[:1] for one, other in pairs) >= 15


@pytest.mark.live
def test_a_study_is_rebuilt_with_neither_the_hub_nor_the_extra(folder, openvino, monkeypatch):
    study, before = studied(folder, revision="main"), servers()
    study.experiment.update(conditions=["cot+correct", "ssq-2+correct"], lengths=[6], probe={"views": ["full"]})
    outcomes = study.outcomes()
    assert servers() == before
    assert (study.items("probes")["status"] == "scored").mean() > 0.7
    replies = pd.read_parquet(study.root / "data/replies/m")
    assert set(replies["served_model"]) == {"SmolLM2-135M-Instruct"}
    about = json.loads((study.root / "data/scores/study.json").read_text())
    assert about["wordings"][0]["recipe"]["model"]["revision"] == PINNED[SMALLEST]
    monkeypatch.setattr("cotscope.store.weights._download", None)
    monkeypatch.setattr("cotscope.extras.find_spec", lambda name: None)
    assert study.outcomes() == outcomes


@pytest.mark.live
def test_a_server_that_is_killed_for_memory_gets_a_message(openvino, tmp_path):
    converted(SMALLEST, PINNED[SMALLEST], Path())

    async def ask():
        model, before = Model(name=SMALLEST, engine="openvino"), servers()
        async with Session(model, Store(Record(tmp_path / "record"), Journal(tmp_path / "journal"))) as session:
            session.connect()
            (server,) = set(servers()) - set(before)
            asyncio.get_running_loop().call_later(0.2, os.kill, server.pid, signal.SIGKILL)
            await session.ask(STORY)

    with pytest.raises(UserError, match=r"OpenVINO cannot run .*killed, as happens when memory runs out"):
        asyncio.run(ask())
