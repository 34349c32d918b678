"""A local model's prompt holds every message, or the call is refused."""

import pytest

from cotscope.models.chat_templates import past_the_thought, pinned, rendered

CALL = {"id": "1", "type": "function", "function": {"name": "lookup", "arguments": '{"city": "Oslo"}'}}
MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": "How cold is it?"}]},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "Minus nine"},
]
ONLY_TEXT = (
    "{% for m in messages %}{% if m.content is string and m.role != 'tool' %}{{ m.content }} {% endif %}{% endfor %}"
)
WITH_TOOLS = (
    "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls or [] %}"
    "<{{ c.function.name }}{% for k, v in c.function.arguments.items() %} {{ k }}={{ v }}{% endfor %}>"
    "{% endfor %}{% endfor %}"
)


@pytest.fixture(scope="module")
def tokenizer(openvino):
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE()))


def test_a_template_for_text_alone_is_shown_parts_and_tool_calls_as_text(tokenizer):
    prompt = rendered(tokenizer, ONLY_TEXT, MESSAGES)
    assert all(text in prompt for text in ("How cold is it?", "lookup", "Oslo", "Minus nine"))


def test_a_template_with_tools_gets_their_arguments_parsed(tokenizer):
    assert rendered(tokenizer, WITH_TOOLS, MESSAGES) == "How cold is it?<lookup city=Oslo>Minus nine"


@pytest.mark.parametrize(
    ("template", "messages", "why"),
    [
        ("{{ messages[-1].content }}", MESSAGES, "leaves out a message"),
        ("{{ raise_exception('Roles must alternate') }}", MESSAGES, "Roles must alternate"),
        (ONLY_TEXT, [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}], "an image"),
    ],
)
def test_what_cannot_be_shown_whole_is_refused(tokenizer, template, messages, why):
    with pytest.raises(ValueError, match=why):
        rendered(tokenizer, template, messages)


@pytest.mark.parametrize("thinking", [False, True])
def test_thinking_is_on_only_where_asked_for(tokenizer, thinking):
    template = pinned("{{ messages[0].content }}{% if enable_thinking is not false %}<think>\n{% endif %}", thinking)
    prompt = rendered(tokenizer, template, MESSAGES[:1])
    assert prompt.endswith("<think>\n") == thinking
    assert past_the_thought(prompt).endswith("</think>\n\n") == thinking
