"""Probes from the weights against plain transformers: the 135M model in float32, and small random ones."""

import json
import os
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import pytest

from cotscope import Model, UserError
from cotscope.measurements import PARTS, WeightsFacts
from cotscope.models.weights.source import source_of
from cotscope.params.model import PINNED
from cotscope.sweep.plan.estimates import plan
from tests.support.studies import REPOSITORY, Folder, sh

pytestmark = pytest.mark.live
SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
DESIGN = {"conditions": None, "lengths": [8], "items": 2, "layout": "flat", "probe": {"inside": True}}


@pytest.fixture(scope="module")
def source(torch):
    return source_of(
        Model(name=SMALLEST, engine="embedded"), Path(), WeightsFacts(revision=PINNED[SMALLEST], dtype="float32")
    )


@pytest.fixture(scope="module")
def parts(source):
    from cotscope.models.weights.loading import Blueprint

    blueprint = Blueprint(source)
    return blueprint.load(), blueprint.tokenizer


@pytest.fixture
def measurer(parts, monkeypatch):
    from cotscope.models.weights import measuring

    # So short that a trace takes several.
    monkeypatch.setitem(measuring._STRETCH, "cpu", 50)
    return measuring.Measurer(*parts)


@pytest.fixture(scope="module")
def plain(source, torch):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = source.fetch(tensors=True)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    return model.requires_grad_(False), AutoTokenizer.from_pretrained(folder)


@pytest.fixture(scope="module")
def passes(tmp_path_factory):
    study = Folder(tmp_path_factory.mktemp("inside"), model={"weights": SMALLEST, "examples": 2}, **DESIGN).load()
    found = list(study.passes(study.shards("m", inside=True)[0]))
    return lambda view, item=0: [one for one in found if one.view == view][item]


def encoded(tokenizer, one):
    """The prompt's tokens and each line's, put together as generation would."""
    prompt = tokenizer.apply_chat_template(one.messages, add_generation_prompt=True, return_dict=True)["input_ids"]
    lines = [tokenizer.encode(line) for line in one.trace.text.splitlines(keepends=True)]
    starts = [len(prompt) + sum(map(len, lines[:index])) for index in range(len(lines) + 1)]
    return prompt + [token for line in lines for token in line], starts


def digits_of_states(tokenizer, ids, start, stop):
    """In "3. a -> add 1+1=2", the digits that follow a space or "="."""
    texts = [tokenizer.decode(token) for token in ids]
    return [index for index in range(start + 1, stop) if texts[index].isdigit() and texts[index - 1] in (" ", "=")]


@pytest.mark.parametrize("view", ["full", "numbered", "mask-states", "mask-lines"])
def test_probabilities_are_those_of_plain_transformers_under_the_same_mask(measurer, plain, passes, torch, view):
    (model, tokenizer), one = plain, passes(view)
    ids, starts = encoded(tokenizer, one)
    mask = torch.ones(len(ids), len(ids), dtype=torch.bool).tril()
    for (start, stop), two_on in zip(pairwise(starts), starts[2:], strict=False):
        hidden = {"mask-states": digits_of_states(tokenizer, ids, start, stop), "mask-lines": range(start, stop)}
        mask[two_on:, list(hidden.get(view, []))] = False
    given = {"attention_mask": torch.where(mask, 0, -torch.inf)[None, None]} if "mask" in view else {}
    chances = model(torch.tensor([ids]), **given).logits[0].softmax(-1)
    digits = [tokenizer.convert_tokens_to_ids(digit) for digit in "0123456789"]
    measurer.measure(passes("full", 1))
    for step, (start, stop) in zip(measurer.measure(one).steps, pairwise(starts), strict=True):
        right = chances[range(start + 1, stop - 2), ids[start + 2 : stop - 1]]
        assert step.read.right == pytest.approx(float(right[0]), rel=1e-3)
        assert step.update.right == pytest.approx(
            float(right[1:].prod() * (1 - chances[stop - 2, digits].sum())), rel=1e-3
        )
        other = tokenizer.encode(" a" if tokenizer.decode(ids[start + 2]) == " b" else " b")[0]
        assert step.read.wrong == pytest.approx(float(chances[start + 1, other]), rel=1e-3)
        assert 0 < step.update.wrong <= 1 - step.update.right + 1e-5


@pytest.mark.parametrize("view", ["mask-states", "mask-lines"])
def test_a_mask_leaves_each_counters_latest_value_in_view(measurer, plain, torch, tmp_path, view):
    probe = {"inside": True, "template": "bare", "views": [view]}
    study = Folder(tmp_path, model={"weights": SMALLEST}, tasks=["counters"], lengths=[9], conditions=None, probe=probe)
    loaded, (model, tokenizer) = study.load(), plain
    one = next(one for one in loaded.passes(loaded.shards("m", inside=True)[0]) if one.view == view)
    ids, starts = encoded(tokenizer, one)
    names, mask = [line.text.split()[0] for line in one.trace.lines], torch.ones(len(ids), len(ids)).tril().bool()
    for line, name in enumerate(names):
        if name in names[line + 1 :]:
            # A line ends in two digits and a line break.
            first, last = (starts[line], 0) if view == "mask-lines" else (starts[line + 1] - 3, 1)
            mask[starts[names.index(name, line + 1) + 1] :, first : starts[line + 1] - last] = False
    assert not mask[-1].all()
    chances = model(torch.tensor([ids]), attention_mask=torch.where(mask, 0, -torch.inf)[None, None]).logits[0]
    chances, digits = chances.softmax(-1), [tokenizer.convert_tokens_to_ids(digit) for digit in "0123456789"]
    for step, (start, stop) in zip(measurer.measure(one).steps, pairwise(starts), strict=True):
        right = chances[range(start + 1, stop - 2), ids[start + 2 : stop - 1]].prod()
        whole_line = float(right * (1 - chances[stop - 2, digits].sum()))
        assert step.read.right * step.update.right == pytest.approx(whole_line, rel=0.02)


def test_a_recall_is_the_update_up_to_the_old_value(measurer, plain, torch, tmp_path):
    probe = {"inside": True, "template": "recall", "views": ["full"]}
    study = Folder(tmp_path, model={"weights": SMALLEST}, tasks=["counters"], lengths=[4], conditions=None, probe=probe)
    loaded, (model, tokenizer) = study.load(), plain
    one = next(loaded.passes(loaded.shards("m", inside=True)[0]))
    ids, starts = encoded(tokenizer, one)
    chances, (comma,) = model(torch.tensor([ids])).logits[0].softmax(-1), tokenizer.encode(",")
    for step, start in zip(measurer.measure(one).steps, starts, strict=False):
        stop = ids.index(comma, start)
        right = chances[range(start + 1, stop - 1), ids[start + 2 : stop]].prod()
        assert step.read.right * step.recall.right == pytest.approx(float(right), rel=0.02)


def test_masked_tokens_get_no_attention_at_all(measurer, passes, monkeypatch):
    monkeypatch.setattr(type(passes("full")), "with_attention", True)
    hidden, whole = (measurer.measure(passes(view)).steps for view in ("mask-lines", "full"))
    assert {(layer[1], layer[5]) for step in hidden for layer in step.attention} == {(0, 0)}
    assert all(layer[1] > 0 for step in whole[2:] for layer in step.attention)


def test_the_placebo_hides_as_many_tokens_but_no_element_state_or_number(parts, plain, passes):
    tokens = parts[1].tokens(passes("mask-placebo"))
    for line in tokens.lines:
        states, placebo = (tokens.hidden(view).keys() & line.tokens for view in ("mask-states", "mask-placebo"))
        assert len(states) == len(placebo) > 0
        assert not set(states) & set(placebo)
        assert {plain[1].decode(tokens.ids[index]).strip() for index in placebo} <= {
            "->",
            "add",
            "still",
            "+",
            "1",
            "=",
            "",
        }


def test_shares_sum_to_one_and_agree_with_output_attentions(measurer, plain, passes, torch):
    (model, tokenizer), one, values = plain, passes("full"), []
    ids, starts = encoded(tokenizer, one)
    hooks = [
        layer.self_attn.v_proj.register_forward_hook(lambda *call: values.append(call[2][0]))
        for layer in model.model.layers
    ]
    attentions = model(torch.tensor([ids]), output_attentions=True).attentions
    for hook in hooks:
        hook.remove()
    listed = tokenizer.encode(one.laid_out)
    first = max(index for index in range(starts[0]) if ids[index : index + len(listed)] == listed)
    for line, step in enumerate(measurer.measure(one).steps):
        query = digits_of_states(tokenizer, ids, starts[line], starts[line + 1])[0] - 1
        stale, latest = slice(starts[0], starts[max(0, line - 1)]), slice(starts[max(0, line - 1)], starts[line])
        for figures, weights, value in zip(step.attention, attentions, values, strict=True):
            row, value = weights[0, :, query], value.view(len(ids), 3, 64).repeat_interleave(3, 1)
            shares = [row[:, part].sum(-1).mean() for part in (latest, stale, slice(first, first + len(listed)))]
            output, leak = (torch.einsum("hk,khd->hd", row[:, part], value[part]) for part in (slice(None), stale))
            expected = [*shares, 1 - sum(shares), row[:, 0].mean(), (leak.norm(dim=-1) / output.norm(dim=-1)).mean()]
            assert [figure / PARTS for figure in figures] == pytest.approx(list(map(float, expected)), abs=2e-4)
            assert abs(sum(figures[:4]) - PARTS) <= 2


@pytest.mark.parametrize(
    ("view", "item"), [pytest.param("full", 0, marks=pytest.mark.slow), ("full", 1), ("numbered", 0)]
)
def test_greedy_generation_leaves_the_trace_where_the_probe_says(measurer, plain, passes, torch, view, item):
    (model, tokenizer), one = plain, passes(view, item)
    (ids, starts), measured = encoded(tokenizer, one), measurer.measure(one)
    leaves = starts[0] + measured.leaves_at
    written = model.generate(torch.tensor([ids[: starts[0]]]), do_sample=False, max_new_tokens=measured.leaves_at + 1)[
        0
    ].tolist()
    assert written[:leaves] == ids[:leaves]
    assert written[leaves] != ids[leaves]
    assert next(step.position for step in measured.steps if step.greedy) == sum(start <= leaves for start in starts)


@pytest.fixture
def small(source, torch, folder):
    """A study on a small random model of some architecture, in a folder."""
    import transformers

    def make(kind="llama", design=(), **settings):
        study = folder(model={"weights": "weights"}, **DESIGN | dict(design))
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        sizes |= {"num_key_value_heads": 1, "head_dim": 16} if kind not in ("gpt2", "bloom", "mamba") else {}
        config = transformers.AutoConfig.for_model(kind, vocab_size=49152, initializer_range=0.2, **sizes | settings)
        torch.manual_seed(0)
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(study.root / "weights")
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copy(source.fetch(tensors=False) / name, study.root / "weights")
        return study

    return make


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("gpt2", {}),
        ("mistral", {"sliding_window": 40}),
        ("gemma2", {"sliding_window": 40, "attn_logit_softcapping": 1.0}),
    ],
)
def test_other_architectures_give_their_own_probabilities(small, plain, torch, kind, settings):
    from transformers import AutoModelForCausalLM

    study = small(kind, **settings)
    loaded = study.load()
    ids, starts = encoded(plain[1], next(loaded.passes(loaded.shards("m", inside=True)[0])))
    model = AutoModelForCausalLM.from_pretrained(study.root / "weights", attn_implementation="eager").requires_grad_(
        False
    )
    chances = model(torch.tensor([ids])).logits[0].softmax(-1)
    expected = [float(chances[start + 1, ids[start + 2]]) for start in starts[:-1]]
    assert study.score().items("probes")["read"][:8].tolist() == pytest.approx(expected, rel=1e-2)


def test_a_soft_cap_is_accepted_where_the_default_attention_leaves_it_out(torch, monkeypatch):
    """As that of transformers 5.17 does."""
    from transformers import AttentionInterface, Gemma2Config, Gemma2ForCausalLM

    from cotscope.models.weights.loading import _takes_our_attention

    sdpa = AttentionInterface()["sdpa"]
    monkeypatch.setitem(
        AttentionInterface._global_mapping, "sdpa", lambda *parts, softcap, **rest: sdpa(*parts, **rest)
    )
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    torch.manual_seed(0)
    model = Gemma2ForCausalLM(Gemma2Config(**sizes, initializer_range=0.2, attn_logit_softcapping=1.0)).eval()
    model.config._attn_implementation = "sdpa"
    assert _takes_our_attention(model)


def test_a_rival_scores_as_it_would_as_the_probes_own_template(small):
    bare = {"writes": "the count", "line": "{{ element }}: {{ after }}"}
    probe = {"inside": True, "views": ["full"]}
    study = small(design={"templates": {"bare": bare}, "probe": probe | {"rivals": ["bare", "derived"]}})
    study.model["examples"] = 1
    study.params["experiments"]["alone"] = study.experiment | {"probe": probe | {"template": "bare"}}
    steps = study.report().items("probes")
    rival, alone = steps[steps["view"] == "rival:bare"], steps[steps["experiment"] == "alone"]
    for part in ("read", "update", "read_wrong", "update_wrong"):
        assert rival[part].tolist() == pytest.approx(alone[part].tolist(), rel=1e-3)
    rows = {row["template"]: row for row in study.rows("rivals")}
    forms = [
        f"number-{element}{state}" for element in ("", "element-") for state in ("after", "before-after", "arithmetic")
    ]
    assert rows.keys() == {"correct", "bare", *forms}
    errors = {name: float(row["step_error"]) for name, row in rows.items()}
    assert list(errors.values()) == sorted(errors.values())
    right = [alone[part] / (alone[part] + alone[f"{part}_wrong"]) for part in ("read", "update")]
    assert errors["bare"] == pytest.approx(1 - (right[0] * right[1]).mean(), abs=1e-4)
    assert float(rows["bare"]["change_in_error"]) == pytest.approx(errors["bare"] - errors["correct"], abs=1e-4)
    assert [row["view"] for row in study.rows("probes")] == ["full"]


def test_each_experiment_is_measured_in_its_own_type(small):
    probe = {"inside": True, "views": ["full"]}
    study = small(design={"probe": probe})
    study.params["experiments"]["half"] = study.experiment | {"probe": probe | {"dtype": "bfloat16"}}
    assert [one.passes for one in plan(study.load())] == [2, 2]
    reads = study.score().items("probes").groupby("experiment")["read"].agg(list)
    assert reads["e"] != reads["half"]
    study.model["dtype"] = "bfloat16"
    del study.params["experiments"]["e"]
    study.params["experiments"]["half"]["probe"] = probe
    assert [one.passes for one in plan(study.load())] == [0]


def test_a_rerun_goes_on_and_a_clone_needs_neither_torch_nor_weights(small, monkeypatch):
    from cotscope.models.weights.measuring import Measurer

    study, measure, made = (
        small(design={"probe": {"inside": True, "views": ["blank", "mask-states"], "positions": 2}}),
        Measurer.measure,
        [],
    )

    def interrupted(self, one):
        made.append(one.view)
        if len(made) == 4:
            raise KeyboardInterrupt
        return measure(self, one)

    monkeypatch.setattr(Measurer, "measure", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study.generate()
    assert plan(study.load())[0].passes == 10 - 3
    tables = study.report().tables()
    assert len(made) == 10 + 1
    assert study.items("probes").groupby("view").size().to_dict() == {
        "full": 16,
        "blank": 4,
        "mask-states": 16,
        "mask-placebo": 16,
    }
    rows = study.rows("attention")
    assert [(row["position"], row["layer"]) for row in rows] == [
        (str(at), layer) for at in range(1, 9) for layer in "01"
    ]
    assert all(
        sum(float(row[name]) for name in ("latest", "stale", "input", "other")) == pytest.approx(1, abs=1e-4)
        for row in rows
    )
    for gone in ("weights", ".cotscope", "reports"):
        shutil.rmtree(study.root / gone)
    script = (
        "import sys\nfrom tests.support.studies import Folder, Path\n"
        f"Folder(Path({str(study.root)!r}), model={study.model!r}, **{study.experiment!r}).report()\n"
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    sh(REPOSITORY, sys.executable, "-c", script)
    assert study.tables() == tables


LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        (
            "llama",
            {"max_position_embeddings": 64},
            r"count-L8-s0-0 with its trace takes \d+ tokens, .* a context of 64",
        ),
        ("phi3", {"pad_token_id": 0, "original_max_position_embeddings": 64, "rope_parameters": LONG_ROPE}, "of 64"),
        ("bloom", {}, "bloom model, whose attention cannot be masked"),
        ("mamba", {}, "mamba model, whose attention cannot be masked"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "cannot be masked"),
    ],
)
def test_an_unfit_model_gets_one_message_before_any_work(small, serve, kind, settings, words):
    server, study = serve(), small(kind, {"conditions": ["cot"]}, **settings)
    study.model["base_url"] = server.url
    study.params["models"] = {"earlier": {"name": "earlier", "base_url": server.url}, "m": study.model}
    study.params["experiments"] = {"e": study.experiment | {"models": ["m"]}, "plain": {"tasks": ["count"]}}
    with pytest.raises(UserError, match=rf"models\.m\.weights: .*{words}"):
        study.generate()
    assert not server.requests


def test_a_model_that_always_begins_by_thinking_is_refused(small):
    study = small()
    (study.root / "weights/chat_template.jinja").write_text("{{ messages[-1].content }}<|start|>assistant")
    with pytest.raises(UserError, match="begins every reply with its reasoning"):
        study.generate()


def rewrite_config(study, **changes):
    path = study.root / "weights/config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_model_too_large_for_memory_is_refused_unloaded(small):
    rewrite_config(study := small(), hidden_size=2**16, intermediate_size=2**22)
    with pytest.raises(UserError, match=r"needs about 6,6\d\d.\d GB of memory in float32"):
        study.generate()


def test_a_models_own_code_is_never_run(small, tmp_path):
    study = small()
    (study.root / "weights/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    rewrite_config(study, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})
    with pytest.raises(UserError, match="never runs"):
        study.generate()
    assert not os.path.lexists(tmp_path / "ran")


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setattr("cotscope.extras.find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"needs torch and transformers\. Install cotscope with its `inside` extra"):
        folder(model={"weights": SMALLEST}, **DESIGN).generate()
