import pytest

from cotscope import Model, UserError
from cotscope.core.params import Price
from cotscope.models.budget import price_of


def test_max_calls_is_exact_and_the_next_run_goes_on(serve, folder):
    server = serve(delay=0.01)
    study = folder(server.url, run={"max_calls": 25}, conditions=["ssq-2"], items=20, lengths=[40])
    with pytest.raises(UserError, match=r"stopped at run\.max_calls after 25 calls"):
        study.generate()
    assert len(server.requests) == 25
    study.generate()
    assert len(server.requests) == 40


def test_a_budget_that_just_suffices_is_no_failure(serve, folder):
    assert len(folder(serve().url, run={"max_calls": 10}).outcomes()) == 10


def test_max_cost_is_never_passed_and_nearly_used(serve, folder):
    """Each reply has 10 tokens and costs $0.01; one at the token limit would cost $0.05."""
    server = serve(delay=0.01)
    study = folder(server.url, {"price": {"input": 0, "output": 1000}, "max_tokens": 50}, {"max_cost": 0.3}, items=99)
    with pytest.raises(UserError, match=r"stopped at run\.max_cost"):
        study.generate()
    assert 25 <= len(server.requests) <= 30


def test_max_cost_without_a_price_is_refused_before_any_call(serve, folder):
    server = serve()
    with pytest.raises(UserError, match="without its price"):
        folder(server.url, run={"max_cost": 1}).generate()
    assert not server.requests


def test_a_list_price_applies_only_at_its_provider():
    assert price_of(Model(name="gpt-4o-mini")) == Price(input=0.15, output=0.6)
    assert price_of(Model(name="gpt-4o-mini", base_url="http://localhost:8000/v1")) is None
