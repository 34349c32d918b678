import pytest

from cotscope import UserError
from cotscope.study import load_study

CLEAN = """\
seed: 0
models:
  m:
    name: some-model
experiments:
  e:
    tasks: [count]
    lengths: [8]
    items: 10
    conditions: [cot]
"""


def load(tmp_path, old="", new="", encoding="utf-8"):
    assert old in CLEAN
    (tmp_path / "params.yaml").write_bytes(CLEAN.replace(old, new, 1).encode(encoding))
    return load_study(tmp_path)


def in_model(line):
    return "name: some-model", f"name: some-model\n    {line}"


def in_experiment(line):
    return "items: 10", f"items: 10\n    {line}"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("items", "itmes"), 'experiments.e: unknown key "itmes". Did you mean "items"?'),
        (("seed", "sead"), 'unknown key "sead"'),
        (("[count]", "[cuont]"), 'experiments.e.tasks: unknown task "cuont". Did you mean "count"?'),
        (("[cot]", "[ssq-10]"), 'experiments.e.conditions: "ssq-10" needs lengths of 10 or more, but count has 8'),
        (("[cot]", "[ssq-0]"), 'unknown condition "ssq-0"'),
        (("[cot]", "[cot, cot]"), '"cot" is listed twice'),
        (("[cot]", "[cot+corect]"), 'unknown template "corect". Did you mean "correct"?'),
        (("[cot]", "[direct+correct]"), "direct takes no template"),
        (("[cot]", "[tot+correct]"), "tot takes no template"),
        (
            ("[count]\n    lengths: [8]\n    items: 10\n    conditions: [cot]", "[addition]\n    conditions: ssq-2"),
            "not a fold",
        ),
        (("items: 10", "items: 0"), "experiments.e.items: must be greater than or equal to 1"),
        (("items: 10", "items: true"), "needs a number"),
        (("items: 10", "items: 1e9"), "less than or equal to 1000000"),
        (("items: 10", "items: 1.000"), "line 9: items: the point in 1.000 could mark thousands"),
        (("[8]", "[8, 1.000]"), "Write 1000 or 1"),
        (("seed: 0", "seed: 0\nrun: {tokens_per_minute: 30.000}"), "Write 30000 or 30"),
        (("[8]", "40, 80"), 'experiments.e.lengths: "40, 80" is read as one text. Write a list as [40, 80]'),
        (("[8]", "40 80"), "is read as one text"),
        (("[count]", "count, parity"), "is read as one text"),
        (("[8]", "[0]"), "experiments.e.lengths: must be greater than or equal to 1"),
        (("[8]", "[99999]"), "less than or equal to 2000"),
        (("[8]", "{min: 9, max: 3}"), "above max"),
        (("[8]", "{cont: [3]}"), 'lengths: unknown task "cont"'),
        (("  m:", "  qwen2.5:"), "no dots"),
        (("items: 10", "items: 10\n    items: 20"), 'line 10: duplicate key "items"'),
        (("    items", "\titems"), "line 9: YAML does not allow a tab"),
        (("[count]", "!!python/object/apply:os.getcwd []"), "line 7"),
        (("[count]", "[../task.py]"), "custom/task.py"),
        (in_model("revision: 1.10"), "Put it in quotes"),
        (in_model("extra_body: {enable_thinking: no}"), "line 5: `no` would be sent as a word"),
        (in_model("extra_body: {stream: true}"), '"stream" is set by cotscope'),
        (in_model("base_url: localhost:8000"), "such as http://localhost:8000/v1"),
        (in_model("engine: embedded"), 'unknown embedded model "some-model"'),
        (in_experiment("prompts: {ending: 'End with Answer: X'}"), "no answer could be read"),
        (in_experiment("templates: {t: {writes: x, line: '{after}'}}"), "the same at every step"),
        (in_experiment("models: [n]"), 'unknown model "n"'),
        (in_experiment("prompts: {solve: Count them.}"), "prompts.solve: must hold {{ input }}"),
        (in_experiment("prompts: {solve: '{{ inputs }}'}"), 'unknown placeholder "inputs"'),
        (in_experiment("prompts: {solve: '{{ input }} {{ 7 * 7 }}'}"), "expressions are never run"),
        (in_experiment("templates: {t: {writes: x, line: '{{ after.__class__ }}'}}"), "unknown placeholder"),
    ],
)
def test_a_mistake_is_named(tmp_path, change, words):
    with pytest.raises(UserError) as caught:
        load(tmp_path, *change)
    assert str(caught.value).startswith("params.yaml: ")
    assert words in str(caught.value)


@pytest.mark.parametrize("line", ["api_key: sk-SECRET", "api_key_env: sk-SECRET", "base_url: http://me:SECRET@host/v1"])
def test_a_key_in_the_wrong_place_is_refused_and_not_repeated(tmp_path, line):
    with pytest.raises(UserError) as caught:
        load(tmp_path, *in_model(line))
    assert "SECRET" not in str(caught.value)


@pytest.mark.parametrize(
    "change",
    [
        ("items: 10", "items: 1e1"),
        ("[8]", "8"),
        ("[8]", "{count: [8]}"),
        ("[8]", "{min: 8, max: 8}"),
        ("[count]", "count"),
        ("\n", "\r\n"),
        ("seed", "\ufeffseed"),
        in_model("merge: no"),
        in_model("temperature: 1.000"),
    ],
)
def test_another_spelling_means_the_same(tmp_path, change):
    def meaning(study):
        return study.params.models["m"].merge, study.shards("m")

    assert meaning(load(tmp_path, *change)) == meaning(load(tmp_path))


def test_a_range_is_one_cell_with_every_length_in_it(tmp_path):
    study = load(tmp_path, "[8]\n    items: 10", "{min: 3, max: 6}\n    items: 99")
    (shard,) = study.shards("m")
    assert shard.cell.length == "3-6"
    assert {len(one.item.input) for one in study.problems(shard)} == {3, 4, 5, 6}


def test_aliases_that_explode_are_refused(tmp_path):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
    with pytest.raises(UserError, match="fewer aliases"):
        load(tmp_path, "seed: 0\n", bomb)


@pytest.mark.parametrize(("lengths", "warned"), [("[1,500]", True), ("[1, 500]", False), ("[50,100]", False)])
def test_lengths_that_may_be_one_number_get_a_warning(tmp_path, capsys, lengths, warned):
    assert len(load(tmp_path, "[8]", lengths).shards("m")) == 2
    assert ("1,500 is read as two lengths" in capsys.readouterr().err) == warned
