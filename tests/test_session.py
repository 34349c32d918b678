import asyncio
import json

import pytest

from cotscope import Model, UserError
from cotscope.errors import Key
from cotscope.messages import user
from cotscope.params.sections import Run
from cotscope.replies import Options
from cotscope.session import Session
from cotscope.store import Journal, Record, Store
from tests.support.server import completion, error

HELLO = [user("Hello")]


def asked(folder, url, calls, **limits):
    async def ask():
        store = Store(Record(folder / "record"), Journal(folder / "journal"))
        async with Session(Model(name="m", base_url=url, max_tokens=100), store, Run(**limits)) as session:
            return await asyncio.gather(*(session.ask(HELLO, options=options) for options in calls))

    return asyncio.run(ask())


def test_a_session_needs_no_study_and_buys_each_reply_once(serve, tmp_path):
    server = serve(lambda _: "Hi", delay=0.01)
    first = asked(tmp_path, server.url, [Options()] * 3)
    assert asked(tmp_path, server.url, [Options()]) * 3 == first
    assert server.requests == [{"model": "m", "messages": HELLO, "max_tokens": 100, "temperature": 0}]


@pytest.mark.parametrize(
    ("options", "sent"),
    [
        (Options(max_tokens=7), {"max_tokens": 7}),
        (Options(logprobs=0), {"logprobs": True}),
        (Options(logprobs=3), {"logprobs": True, "top_logprobs": 3}),
        (
            Options(prefill="1."),
            {
                "messages": [*HELLO, {"role": "assistant", "content": "1."}],
                "continue_final_message": True,
                "add_generation_prompt": False,
            },
        ),
    ],
)
def test_an_option_is_sent_and_makes_another_key(serve, tmp_path, options, sent):
    server = serve(lambda _: "Hi")
    plain, changed = asked(tmp_path, server.url, [Options(), options], concurrency=1)
    assert server.requests[1] == server.requests[0] | sent
    assert plain.key != changed.key


def test_a_calls_token_limit_never_exceeds_the_models(serve, tmp_path):
    server = serve(lambda _: "Hi")
    asked(tmp_path, server.url, [Options(max_tokens=999)])
    assert server.requests[0]["max_tokens"] == 100


def test_log_probabilities_are_stored(serve, tmp_path):
    answer, tokens = (
        completion("Hi"),
        [{"token": "Hi", "logprob": -0.5, "top_logprobs": [{"token": "O", "logprob": -1}]}],
    )
    answer["choices"][0]["logprobs"] = {"content": [tokens[0] | {"bytes": [72, 105]}]}
    url = serve(lambda _: answer).url
    (reply,) = asked(tmp_path, url, [Options(logprobs=1)])
    Record(tmp_path / "record").add([(reply, "")])
    assert json.loads(Record(tmp_path / "record").get(reply.key).logprobs) == tokens


def test_an_error_holds_its_location_for_the_caller_to_word(serve, tmp_path):
    with pytest.raises(UserError) as caught:
        asked(tmp_path, serve(lambda _: error(401)).url, [Options()])
    assert caught.value.location == (Key("model", "api_key_env"),)
    assert str(caught.value).startswith("model.api_key_env: ")
    assert str(caught.value.worded(model="models.mine")).startswith("models.mine.api_key_env: ")
