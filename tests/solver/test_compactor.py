"""A compactor loses nothing of a transcript that it has not summarised well."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cotscope import Compactor, UserError
from cotscope.messages import assistant, user
from tests.support.agents import fault_in
from tests.support.recipes import write_policy
from tests.support.server import completion, error

POLICIES = ["whole", "window-1", "trim-1", "compact-1"]


def chat(turns):
    return [message for turn in range(turns) for message in (user(f"Note K{turn}."), assistant("Done."))]


def calls(**paths):
    made = [
        {"id": one, "type": "function", "function": {"name": "read", "arguments": path}} for one, path in paths.items()
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(call, content):
    return {"role": "tool", "tool_call_id": call, "content": content}


@pytest.fixture
def compactor(serve, tmp_path):
    made = []

    def make(behave=lambda _: "A summary.", policy="compact-2", **options):
        server = serve(behave)
        made.append(Compactor.load(write_policy(tmp_path, server.url, policy), folder=tmp_path, **options))
        return made[-1], server

    yield make
    for one in made:
        one.close()


def test_a_summary_that_is_cut_off_is_asked_again_with_more_room(compactor):
    one, server = compactor(lambda body: "K0 and K1." if body["max_tokens"] > 8192 else completion("K0", "length"))
    assert "K0 and K1." in one.compact(chat(2))[0]["content"]
    assert [body["max_tokens"] for body in server.requests] == [4096, 8192, 16384]


@pytest.mark.parametrize("bad", [completion("K0 a", "length"), "", "I'm sorry, I can't help with that."])
def test_turns_stay_while_summaries_fail_and_it_raises_if_that_goes_on(compactor, bad):
    one, server = compactor(lambda _: bad)
    assert one.compact(chat(5)) == chat(5)
    with pytest.raises(UserError, match="no summary could be had for turns 1 to 6"):
        one.compact(chat(6))
    server.behave = lambda _: "All six."
    assert one.compact(chat(6))[0]["content"].endswith("All six.")


def test_turns_that_overflow_are_summarised_in_parts_and_only_once(compactor):
    def summarise(body):
        prompt = body["messages"][-1]["content"]
        if len(prompt) > 2000:
            return error(400, "This model's maximum context length is 500 tokens.", code="context_length_exceeded")
        return " ".join(word for word in prompt.split() if word.startswith("K"))

    one, server = compactor(summarise)
    messages = [user("Kfirst " + "word " * 1500 + "Klast"), assistant("Done."), *chat(3)]
    assert one.compact(messages)[0]["content"].endswith("Kfirst Klast K0. K1. K2.")
    asked = len(server.requests)
    one.compact([*messages, *chat(2)])
    assert len(server.requests) == asked + 1


@pytest.mark.parametrize(
    "summary", ["The log has `<think>` in line 3. Key: K9.", "Key: K9. The parser strips </think> from its input."]
)
def test_a_tag_that_a_summary_quotes_is_text(compactor, summary):
    one, _ = compactor(lambda _: f"<think>Let me see.</think>{summary}" if "`" in summary else summary)
    assert one.compact(chat(2))[0]["content"].endswith(f":\n{summary}")


def test_the_summariser_sees_who_spoke_which_call_a_result_answers_and_what_was_attached(compactor):
    one, server = compactor()
    file = {"type": "file", "file": {"filename": "plan.pdf", "file_data": "data:application/pdf;base64,AAAA"}}
    asks = {"role": "user", "name": "ada", "content": [{"type": "text", "text": "Compare."}, file]}
    one.compact([asks, calls(x="a.txt", y="b.txt"), result("y", "41"), result("x", "97"), assistant("Done.")])
    assert server.requests[0]["messages"][-1]["content"].split("New:\n")[1].splitlines()[:2] == [
        "user (ada): Compare.",
        "[file: plan.pdf]",
    ]
    assert "read(b.txt)): 41" in str(server.requests)
    assert "AAAA" not in str(server.requests)


@pytest.mark.parametrize("policy", POLICIES)
def test_instructions_the_request_at_work_and_unanswered_messages_are_never_shortened(compactor, policy):
    one, _ = compactor(policy=policy)
    work = [message for n in range(4) for message in (calls(**{f"c{n}": "f"}), result(f"c{n}", "text"))]
    messages = [user("Fix the build."), *work[:2], {"role": "system", "content": "Never push."}, *work[2:]]
    assert all(words in str(one.compact(messages)) for words in ("Fix the build.", "Never push."))
    sent = one.compact([*chat(3), user("First this."), user("Then that."), user("And more.")])
    assert sent[-1] == user("First this.\n\nThen that.\n\nAnd more.")


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_gives_a_history_that_strict_providers_take(compactor, policy):
    one, _ = compactor(policy=policy)
    messages = [calls(a="f"), result("a", "text"), assistant("Hello."), user("One."), user("Two."), *chat(3), user("?")]
    for end in range(2, len(messages) + 1):
        assert fault_in(one.compact(messages[:end])) is None, end


def test_a_result_without_its_calls_id_gets_a_true_message(compactor):
    with pytest.raises(UserError, match="message 3: is a tool's result, but has no tool_call_id"):
        compactor()[0].compact([user("Go."), calls(a="f"), {"role": "tool", "content": "x", "tool_call_ids": ["a"]}])


@pytest.mark.parametrize("status", [403, 413])
def test_a_request_that_is_refused_fails_its_own_caller_alone(compactor, status):
    one, server = compactor(lambda body: error(status, "Not allowed: caller 0") if "caller 0" in str(body) else "Fine.")
    server.delay = 0.02

    def converse(caller):
        try:
            return one.compact([user(f"I am caller {caller}."), assistant("Hi."), *chat(7)])[0]["content"][-5:]
        except UserError:
            return "failed"

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(converse, range(8))) == ["failed"] + ["Fine."] * 7
