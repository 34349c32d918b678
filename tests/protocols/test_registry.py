import pytest

from cotscope.protocols import PROTOCOLS, Condition, Procedure, Protocol, condition_of, parse_condition


@pytest.mark.parametrize("protocol", PROTOCOLS.values(), ids=list(PROTOCOLS))
def test_a_condition_is_written_as_it_is_read(protocol):
    name = protocol.spelling.replace("N", "5").replace("K", "3")
    assert (str(parse_condition(name)), parse_condition(name).protocol) == (name, protocol)


def test_a_condition_holds_chunks_and_votes_together(monkeypatch):
    both = Protocol("both-N-K", lambda condition, _: Procedure(None, condition.chunks * condition.votes))
    monkeypatch.setitem(PROTOCOLS, "both", both)
    condition = parse_condition.__wrapped__("both-5-3+correct")
    assert condition == Condition(both, chunks=5, votes=3, template="correct")
    assert (str(condition), condition.procedure(None).most_calls) == ("both-5-3+correct", 15)


@pytest.mark.parametrize("label", ["terse", "plan-N", "ssq-0"])
def test_a_free_label_stays_as_it_is(label):
    assert (str(condition_of(label)), condition_of(label).chunks) == (label, 1)
