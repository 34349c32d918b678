"""The page, diagnosis.md and the terminal say the same, and say it once."""

import json
import shlex
from functools import partial
from itertools import count
from random import Random

import pytest

from cotscope.commands.score import score_replies
from tests.support.browsers import chromium, in_view, opened
from tests.support.ledgers import EXAMPLE, bookkeeper, rows_of, with_ledger
from tests.support.probed import stepper
from tests.support.server import completion
from tests.support.solvers import erratic, growing, perfect, problem
from tests.support.studies import sh

pytestmark = pytest.mark.lengthy


def texts(study):
    return [
        " ".join((study.root / "reports" / name).read_text().split())
        for name in ("answers.txt", "diagnosis.md", "index.html")
    ]


def test_a_study_of_five_models_opens_on_an_answer_in_the_same_words_as_the_terminal(serve, folder, program):
    study = folder(serve(growing).url, conditions=None, search=["horizon", "fix"], lengths=[4], target=0.6)
    study.params["models"] = {f"model-{n}": study.model | {"name": f"model-{n}"} for n in range(5)}
    study.report()
    with chromium(program) as browser, opened(browser, study.root / "reports/index.html") as page:
        assert page.locator(".answer").count() == 5
        assert all(in_view(page, part) for part in (".command", ".answer", "#answers img"))
        sentence = page.inner_text(".answer dd:not(.question)")
    assert all(sentence in text for text in texts(study))


def test_where_nothing_is_known_one_line_says_what_to_run(serve, folder):
    study = folder(serve(erratic).url, tasks=["count", "parity"], items=4).report()
    # The page says it beside each of its two answers.
    for text, times in zip(texts(study), (1, 1, 2), strict=True):
        assert (text.count("% right ("), text.count("search: [horizon, fix]")) == (2, times)
        assert "lacks history" not in text


def test_a_spent_budget_is_to_be_raised(serve, folder):
    study = folder(serve(growing).url, conditions=None, search=["horizon", "fix"], budget={"max_calls": 5}).report()
    assert all("budget has run out. Raise" in text and "search: [" not in text for text in texts(study))
    assert "The budget ran out before we could tell." in shown(study)


def shown(study):
    lines = (study.root / "reports/answers.txt").read_text().splitlines()
    return " ".join(" ".join(line for line in lines if not line.startswith("\t")).split())


def test_todays_own_prompt_is_not_offered_as_a_recipe(serve, folder):
    study = folder(serve(perfect).url, conditions=None, search=["fix"], lengths=[4], budget={"max_calls": 8}).report()
    assert "100% right on 8 items" in shown(study)
    assert "did better than today's prompt" in shown(study)
    assert "cotscope solve" not in shown(study)


def test_a_few_failures_get_no_cause_and_a_dearer_fix_says_that_today_may_do(serve, folder):
    whole = count()
    server = serve(lambda body: "{Result: 99}" if len(problem(body)[2]) == 30 and next(whole) < 3 else perfect(body))
    study = folder(server.url, conditions=["cot", "ssq-2"], lengths=[30], items=24, target=0.8).report()
    assert "88% right on 24 items" in shown(study)
    assert "It failed on only 3 items, which is too few to tell why." in shown(study)
    assert "That meets the target of 80%. Today's cheaper way might too" in shown(study)


def test_a_recipe_that_only_guesses_is_not_taken_for_a_gain(serve, folder):
    def guesses_on_halves(body):
        """A whole list always gets the wrong answer."""
        letters = problem(body)[2]
        is_even = letters.count("a") % 2 == 0
        return f"{{Result: {not is_even if len(letters) == 20 else Random(str(body)).random() < 0.5}}}"

    keys = {"tasks": ["parity"], "lengths": [20], "conditions": None, "search": ["fix"], "target": 0.6}
    study = folder(serve(guesses_on_halves).url, **keys, budget={"max_calls": 3000}).report()
    assert "That may be luck: guessing gets 50%." in shown(study)


def test_a_gain_that_misses_the_target_is_not_given_as_an_order_and_no_task_goes_unmentioned(serve, folder):
    server = serve(lambda body: perfect(body) if len(problem(body)[2]) < 30 else "{Result: 99}")
    study = folder(server.url, conditions=["cot", "ssq-2"], lengths=[30], items=20, target=0.99)
    study.params["experiments"]["short"] = study.experiment | {
        "tasks": ["cycle"],
        "conditions": ["cot"],
        "lengths": [9],
    }
    said = shown(study.report())
    assert "The best that was tried: send 15 elements a call." in said
    assert "reports/recipes/m-count.best.json" in said
    assert "what is known of m on cycle" in said


def test_a_task_of_which_only_the_accuracy_is_known_is_named_beside_an_answer(serve, folder):
    study = folder(serve(perfect).url, conditions=None, search=["fix"], lengths=[4], budget={"max_calls": 8})
    study.params["experiments"]["other"] = {"tasks": ["parity"], "lengths": [4], "items": 2, "conditions": ["direct"]}
    assert "--details shows what is known of m on parity" in shown(study.report())


def test_controls_that_another_experiment_ran_are_lacking_only_in_this_one(serve, folder):
    study = folder(serve(erratic).url, conditions=["cot", "ssq-2"])
    study.params["experiments"]["controls"] = study.experiment | {
        "conditions": ["cot", "history-2", "filler-2", "ssq-2"]
    }
    lacking, _ = json.loads((study.report().root / "reports/diagnosis.json").read_text())
    assert lacking["reason"].endswith('" lacks history-2, filler-2')


def test_probes_of_one_view_do_not_call_frequent_errors_rare(serve, folder):
    server = serve(stepper(misreads=lambda _: 0.5))
    study = folder(server.url, conditions=None, probe={"views": ["full"]}, lengths=[10]).report()
    assert all("on the plain trace alone" in text and "too seldom" not in text for text in texts(study))


def test_steps_are_shaded_by_their_chance_of_error(serve, folder, program):
    server = serve(stepper(misreads=lambda seen: not seen.numbered))
    study = folder(
        server.url, conditions=None, probe={"views": ["numbered"], "positions": [7, 8]}, lengths=[10]
    ).report()
    with chromium(program) as browser, opened(browser, study.root / "reports/index.html") as page:
        rows = page.locator(".steps tbody tr")
        assert [rows.nth(n).locator("td").all_inner_texts() for n in (0, 6)] == [["–"] * 3, ["100%", "0%", "0%"]]
        colours = rows.locator("th").evaluate_all("(all) => all.map((one) => getComputedStyle(one).backgroundColor)")
        assert colours[0] == colours[1] != colours[6]


def test_a_scored_files_labels_are_compared_and_its_items_become_a_study(serve, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        {
            "task": "count",
            "input": ["a"] * size + ["b"] * (30 - size),
            "condition": label,
            "response": f"Result: {size * right}",
        }
        for size in range(1, 21)
        for label, right in (("terse", size < 5), ("careful", True))
    ]
    (tmp_path / "replies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    score_replies(tmp_path / "replies.jsonl", tmp_path / "scored", [], details=True)
    said = capsys.readouterr().out
    assert '"careful" beats "terse" by +80.0 points' in " ".join(said.split())
    command = shlex.split(said.strip().splitlines()[-1].replace("NAME", "m").replace("URL", serve(growing).url))
    assert '100% right on 20 items under its best label, "careful", and 20% under "terse"' in " ".join(said.split())
    assert "too few rows" in " ".join(sh(tmp_path, *command, "--max-calls", 300, "--details").split())
    assert (tmp_path / "study/custom/count-inputs.jsonl").read_text().count("\n") == 20


def test_unreadable_short_replies_are_no_cause_where_longer_chains_err(serve, folder):
    def model(body):
        return "There are a few." if len(problem(body)[2]) == 4 else "{Result: 99}"

    study = folder(serve(model).url, conditions=["cot"], lengths=[4, 8], items=12).report()
    (answer,) = json.loads((study.root / "reports/answers.json").read_text())
    by_length = json.loads((study.root / "reports/diagnosis.json").read_text())
    assert (answer["causes"], by_length[0]["cause"]) == ([], "format")


def test_a_gain_that_history_shows_too_is_not_left_to_old_states(serve, folder):
    server = serve(lambda body: perfect(body) if len(problem(body)[2]) < 30 else "{Result: 99}")
    study = folder(server.url, conditions=["cot", "history-2", "ssq-2"], lengths=[30], items=20).report()
    assert all("old states need not go" in text and "It is open" not in text for text in texts(study))


def test_a_table_of_chains_that_were_cut_off_says_so_and_so_do_two_slugs_of_one_model(serve, folder):
    study = folder(serve(lambda _: completion("1. a", finish="length")).url, conditions=["cot"], lengths=[4], items=12)
    study.params["models"]["other"] = study.model | {"max_tokens": 77}
    study.report()
    assert "count as wrong: for m, 12 of 12 under cot; for other, 12 of 12" in (
        study.root / "reports/e/accuracy.md"
    ).read_text("utf-8")
    assert "m and other all stand for scripted" in texts(study)[0]


@pytest.mark.parametrize(("cut_off", "note"), [(1, None), (4, "count as wrong: 4 of 20 under cot.")])
def test_a_table_counts_the_cut_off_chains_of_the_condition_that_has_them(serve, folder, cut_off, note):
    long_ones = iter(range(cut_off))

    def model(body):
        if len(problem(body)[2]) == 30 and next(long_ones, None) is not None:
            return completion("1. a", finish="length")
        return perfect(body)

    study = folder(serve(model).url, conditions=["cot", "ssq-2"], lengths=[30], items=20).report()
    table = (study.root / "reports/e/accuracy.md").read_text("utf-8")
    assert note in table if note else "token limit" not in table


@pytest.mark.parametrize("design", [{"conditions": ["cot"]}, {"conditions": None, "search": ["fix"]}])
def test_a_fix_on_mixed_lengths_does_not_pass_for_one_at_the_longest(serve, folder, design):
    server = serve(partial(bookkeeper, risk=lambda _: 0))
    study = with_ledger(folder(server.url, target=0.6, **design), rows=60).report()
    longest = max(len(row["events"]) for row in rows_of(EXAMPLE / "ledger.jsonl")[:60])
    # Each row that was measured took one call. A search stops before it has asked them all.
    asked = [sum("$" in line for line in body["messages"][-1]["content"].split("\n")) for body in server.requests]
    (answer,) = json.loads((study.root / "reports/answers.json").read_text())
    fix, mean = answer["fix"], sum(asked) / len(asked)
    assert (fix["items"], fix["length"], fix["mean_length"]) == (len(asked), longest, pytest.approx(mean, abs=1e-3))
    for text in texts(study):
        assert f"up to {longest} elements" in text
        assert f"items of {mean:.0f} elements on average" in text


def test_copies_of_two_rows_confirm_nothing(serve, folder):
    study = with_ledger(folder(serve(partial(bookkeeper, risk=lambda _: 0)).url, conditions=None, search="fix"), rows=2)
    (rows := study.root / "custom/ledger.jsonl").write_text(f"{rows.read_text()}\n" * 50)
    (answer,) = json.loads((study.report().root / "reports/answers.json").read_text())
    assert (answer["fix"], answer["best"]["items"] <= 2) == (None, True)


def test_steps_that_are_taken_out_of_sight_are_not_measurable(serve, folder):
    server = serve(lambda body: completion(perfect(body), reasoning_content="1. a -> 1 and so on"))
    study = folder(server.url, report="scot", conditions=["direct", "cot"], lengths=[8]).report()
    assert "not measurable" in (study.root / "reports/e/table1.md").read_text("utf-8").split("\n\n")[1]
    assert ["not measurable" in row.values() for row in study.rows("figure4")] == [True]


@pytest.mark.parametrize("tried", [False, True])
def test_chunks_are_not_advised_where_the_study_shows_them_to_fail(serve, folder, tried):
    probed = stepper(slips=lambda seen: min(0.9, 0.03 * seen.old_states))
    server = serve(lambda body: probed(body) if body["messages"][-1]["role"] == "assistant" else "{Result: 99}")
    study = folder(server.url, {"prefill": True}, conditions=None, lengths=[30], items=40, probe=True)
    if tried:
        study.params["experiments"]["chunks"] = {"tasks": ["count"], "lengths": [60], "conditions": ["cot", "ssq-2"]}
    (answer,) = json.loads((study.report().root / "reports/answers.json").read_text())
    (advice,) = [cause["advice"] for cause in answer["causes"] if cause["cause"] == "interference"]
    assert ("does not bear that out" in advice, advice.startswith("Try chunks")) == (tried, not tried)


@pytest.mark.parametrize(
    ("lengths", "baseline", "measured_at"), [([40], None, 40), ([40], "cot", 40), ([10, 40], "cot", 10)]
)
def test_today_names_its_length_where_that_is_not_the_fixs(serve, folder, lengths, baseline, measured_at):
    study = folder(serve(growing).url, lengths=lengths, baseline=baseline, target=0.99)
    study.params["experiments"]["how"] = {"tasks": ["count"], "lengths": [10], "search": ["fix"], "target": 0.5}
    study.params["experiments"]["how"] |= {"keep": ["template", "layout"], "max_chunk": 5}
    (answer,) = json.loads((study.report().root / "reports/answers.json").read_text())
    assert (answer["fix"]["length"], answer["baseline"]["length"]) == (10, measured_at)
    today = texts(study)[0].partition("Today")[2].partition("Why")[0]
    assert ("at length 40" in today) == (measured_at == 40)
