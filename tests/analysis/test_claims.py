"""The verdicts on the papers' claims, for scripted models whose true behaviour is known."""

from random import Random

import pytest

from cotscope.analysis.claims import scot, sui
from cotscope.analysis.scores import read_scores
from cotscope.statistics import share, unpaired_gap
from tests.support.server import completion
from tests.support.solvers import perfect, problem, solve

FLOOR, CEILING = "none is shown to beat guessing", "all are nearly always right"
FALLS, TWO, FOUR, RISES, HIDING = (
    "One chain is right less often at length 32 than at 8",
    "2 chunks beat one chain",
    "4 chunks beat one chain",
    "Accuracy rises with the number of chunks",
    "The gain comes mostly from hiding old states",
)
SUI = {"lengths": [8, 24, 32], "items": 150, "conditions": ["cot", "ssq-2", "ssq-4", "history-4"], "report": "sui"}


def failing(size_of):
    """Errs with a chance that grows faster than the size that it is given."""

    def behave(body):
        is_wrong = Random(str(body["messages"])).random() < 0.8 * (size_of(body) / 32) ** 2
        return f"{{Result: {solve(*problem(body)) + 50 * is_wrong}}}"

    return behave


def in_the_call(body):
    return len(problem(body)[2])


def in_the_context(body):
    return sum(in_the_call({"messages": [turn]}) for turn in body["messages"] if turn["role"] == "user")


def verdicts(study, paper=sui):
    (experiment,) = read_scores(study.score().root / "data/scores").experiments
    return {claim.claim: claim.why_open or claim.verdict for claim in paper.claims(experiment)}


@pytest.mark.lengthy
@pytest.mark.parametrize(("size_of", "hiding"), [(in_the_call, "failed"), (in_the_context, "held")])
def test_the_gain_is_put_down_to_old_states_only_where_they_harm(serve, folder, size_of, hiding):
    found = verdicts(folder(serve(failing(size_of)).url, **SUI))
    assert found == {FALLS: "held", TWO: "held", FOUR: "held", RISES: "held", HIDING: hiding}


@pytest.mark.parametrize(("behave", "why"), [(perfect, CEILING), (lambda _: "{Result: 99}", FLOOR)])
def test_no_claim_fails_on_a_floor_or_a_ceiling(serve, folder, behave, why):
    found = verdicts(folder(serve(behave).url, **SUI | {"items": 60}))
    assert found == {
        FALLS: why,
        TWO: why,
        FOUR: why,
        RISES: why,
        HIDING: "no gain is shown at the lengths where its control ran",
    }


def test_chunks_that_add_errors_fail_their_claim_and_few_items_leave_it_open(serve, folder):
    study = folder(serve(failing(lambda _: 16)).url, **SUI | {"conditions": ["cot", "ssq-4"], "items": 100})
    found = verdicts(study)
    assert (found[FOUR], found[RISES]) == ("failed", "needs two numbers of chunks")
    assert found[HIDING] == "needs the control that leaves old states in view"
    study.experiment["items"] = 5
    assert verdicts(study)[FALLS] in ("too few items", FLOOR)


def test_a_gain_that_our_token_limit_makes_is_open(serve, folder):
    server = serve(lambda body: perfect(body) if in_the_call(body) < 20 else completion("Let me see", "length"))
    found = verdicts(folder(server.url, **SUI | {"conditions": ["cot", "ssq-2"], "items": 20}))
    assert found[FALLS] == found[TWO] == "the token limit could explain it"


def test_the_second_papers_claims_are_judged_where_they_were_run(serve, folder):
    server = serve(lambda body: "{Result: -1}" if "whether it is" in str(body) else perfect(body))
    study = folder(server.url, conditions=["cot", "cot+correct", "cot+incorrect"], items=20, report="scot")
    found = verdicts(study, scot)
    assert found["The right template beats a wrong one"] == "held"
    assert found["The right template beats the model's own steps"] == CEILING
    assert found["A tree of thoughts beats a plain chain"] == "needs tot and cot"


def test_a_gap_between_other_items_has_newcombes_interval():
    """His first example, under method 10."""
    gap = unpaired_gap(share(56, 70), share(48, 80))
    assert (gap.value, gap.low, gap.high) == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
