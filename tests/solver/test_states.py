"""What a solver hands on from chunk to chunk, and which inputs a recipe takes."""

import json
from decimal import Decimal

import pytest

from cotscope import Solver, UserError
from cotscope.replies import Reply
from cotscope.tasks.carry import carry_of
from cotscope.tasks.handing_on import checked_state, notes_in
from tests.support.recipes import write_recipe
from tests.support.server import completion
from tests.support.solvers import perfect

START, EARLIER = {"sum": 0, "by": {}}, {"sum": 7, "by": {"ada": 7}}
TASK = "name: t\ndata: rows.jsonl\ncolumns: {input: x, truth: y, start: s}\nprompt: '{{ start }} {{ list }}'\n"


def own_solver(folder, server, keys, truth, **options):
    (folder / "rows.jsonl").write_text(json.dumps({"x": ["a"], "y": truth, "s": truth}))
    (folder / "t.yaml").write_text(TASK + keys)
    return Solver(folder / "t.yaml", {"name": "m", "base_url": server.url}, store=False, **options)


@pytest.mark.parametrize(
    "state",
    [
        {},
        {"error": "no data"},
        EARLIER | {"error": "no data"},
        {"sum": 9},
        {"sum": None, "by": {"ada": 9}},
        {"sum": "unchanged", "by": {"ada": 9}},
        {"sum": 9, "by": {"bo": 2}},
        {"sum": 9, "by": {"ada": 7, "bo": None}},
        [9],
    ],
)
def test_a_carry_that_is_not_whole_is_no_state(state):
    assert checked_state(state, EARLIER, START).failure == "unparsed"


@pytest.mark.parametrize("seen", [[], ["unchanged"], ["...", "Cy"], [None], "same as before"])
def test_a_list_must_be_written_out(seen):
    assert checked_state({"seen": seen}, {"seen": ["Ada", "Bo"]}, {"seen": []}).failure == "unparsed"


def test_a_reply_that_only_quotes_the_old_state_in_the_right_form_has_none():
    keys = {
        "start": {"sum": 0},
        "prompt": "{{ state }} {{ list }}",
        "answer": {"json": "state"},
        "finish": "{{ state }}",
    }
    reply = Reply(text='Given {"state": {"sum": 55}}\nAfter adding: {"sum": 210}')
    assert carry_of(keys, []).reading_of(reply, {"sum": 55}, "").failure == "unparsed"


def test_a_carry_may_gain_keys_and_lose_them_where_the_task_allows_that():
    assert checked_state(grown := {"sum": 9, "by": {"Ada": 7, "bo": 2}}, EARLIER, START).value == grown
    assert checked_state(shrunk := {"sum": 2, "by": {"bo": 2}}, EARLIER, START, may_drop_keys=True).value == shrunk


@pytest.mark.parametrize(
    ("text", "failure"),
    [
        ("Unchanged.", "unparsed"),
        ("Same as before, plus 3 for Bo", "unparsed"),
        ("(none)", "unparsed"),
        ("<summary>No changes.</summary>", "unparsed"),
        ("**Summary:** I cannot summarise this.", "refused"),
        ("I'm sorry, I can't help with that.", "refused"),
        ("Ada has 7. Bo said: I can't come.", None),
        ("The notes do not change.", "unparsed"),
        ("No relevant entries in this part.", "unparsed"),
        ("[Previous summary unchanged]\n- Bo has 3.", "unparsed"),
        ("Here is the updated summary:", "unparsed"),
        ('{"error": "rate limit exceeded"}', "unparsed"),
        ("Lo siento, no puedo ayudar con eso.", "unparsed"),
        ("Thank you for sharing this, but I can't help with that.", "refused"),
        ("No changes. Ada has 7.", None),
        ("I can't answer yet. Ada has 9.", None),
        ("We cannot name a winner. Ada leads.", None),
        ("12", None),
    ],
)
def test_notes_must_stand_on_their_own(text, failure):
    assert checked_state(text, "Ada has 7.", "(none yet)").failure == failure


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("<notes>Ada: 7</notes>\nI put them between `<notes>` and `</notes>`.", "Ada: 7"),
        ("<notes>Ada: 7</notes>\nI put them between <notes> and </notes>.", "Ada: 7"),
        ("<notes>Ada: 6</notes>\nCorrected:\n<notes>Ada: 7</notes>", "Ada: 7"),
        ("<notes>Ada: 7</notes><notes>Bo: 2</notes>", "Ada: 7</notes><notes>Bo: 2"),
        ("Ada: 7", "Ada: 7"),
        ("<notes>Ada: 7, B", None),
    ],
)
def test_notes_are_what_stands_between_the_real_tags(text, notes):
    assert notes_in(text) == notes


def test_a_stored_bad_reply_does_not_block_a_good_one(serve, tmp_path):
    server = serve(lambda _: "I cannot help with that.")
    for behave, answer in ((server.behave, None), (perfect, 2), (lambda _: 1 / 0, 2)):
        server.behave = behave
        with Solver("count", {"name": "m", "base_url": server.url}, folder=tmp_path) as solver:
            assert solver.solve("aba").answer == answer


def test_a_recipe_that_was_measured_whole_never_cuts_and_fails_far_past_its_length(serve, tmp_path):
    server = serve()
    recipe = write_recipe(tmp_path, server.url, chunk_size=20, measured={"length": 20})
    with Solver.load(recipe, store=False) as solver:
        assert (solver.solve("a" * 30).answer, len(server.requests)) == (30, 1)
        solution = solver.solve(iter(lambda: "a", None))
    assert (solution.answer, "measured on up to 20" in solution.failure, len(server.requests)) == (None, True, 1)
    with Solver.load(write_recipe(tmp_path, server.url, chunk_size=10, measured={"length": 20}), store=False) as solver:
        assert solver.solve("a" * 200).answer == 200


def test_a_prompt_that_the_server_cut_to_its_context_gives_no_answer(serve):
    server = serve(lambda _: completion("{Result: 500}", usage=(2048, 5)))
    with Solver("count", {"name": "m", "base_url": server.url}, chunk_size=2000, store=False) as solver:
        solution = solver.solve("a" * 2000)
    assert (solution.answer, "context" in solution.failure) == (None, True)


@pytest.mark.parametrize(("keys", "samples"), [("", 2), ("case_sensitive: true", 4)])
def test_votes_do_not_split_over_letter_case(serve, tmp_path, keys, samples):
    words = iter(["Shed", "shed", "shed", "shed"])
    server = serve(lambda _: f"{{Result: {next(words)}}}")
    with own_solver(tmp_path, server, f"kind: text\n{keys}", "shed", votes=2) as solver:
        assert solver.task.counts_as_right("Shed", "shed") == (not keys)
        assert (solver.solve(["a"], "barn").answer.lower(), len(server.requests)) == ("shed", samples)


@pytest.mark.parametrize(("said", "answer"), [('"1,250"', None), ('"775,25"', "775.25"), ("12.5", "12.5")])
def test_under_a_decimal_comma_a_reply_that_could_be_two_numbers_is_none(serve, tmp_path, said, answer):
    server, keys = serve(lambda _: f'{{"total": {said}}}'), "kind: decimal\ndecimal_mark: comma\nanswer: {json: total}"
    with own_solver(tmp_path, server, keys, 1) as solver:
        assert solver.solve(["a"], 0).answer == (answer and Decimal(answer))


@pytest.mark.parametrize("missing", [None, float("nan"), Decimal("NaN")])
def test_a_missing_element_is_refused(serve, tmp_path, missing):
    server = serve()
    with own_solver(tmp_path, server, "kind: int", 1) as solver, pytest.raises(UserError, match="element 2 is"):
        solver.solve(["a", missing], 0)
    assert server.requests == []
