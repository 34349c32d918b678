"""Models that refuse our defaults or reason at length, through `init` and `diagnose` with no edit."""

import json

import pytest
from ruamel.yaml import YAML

import cotscope
from cotscope import UserError
from cotscope.commands.init import init_study
from tests.support.providers import CLAUDE_TEMPERATURE, KIMI_TEMPERATURE, OPENAI_TEMPERATURE, Provider
from tests.support.studies import sh

OPENAI = {"temperature": OPENAI_TEMPERATURE, "renames_the_limit": True}
NO_TEMPERATURE = {"temperature": None, "sample_temperature": None}
# Each with the settings that must be learnt.
MODELS = {
    "gpt": (Provider(8000, **OPENAI, errs_when_cut_off=True), NO_TEMPERATURE | {"max_completion_tokens": 32768}),
    "gpt-mini": (Provider(600, **OPENAI), NO_TEMPERATURE | {"max_completion_tokens": 32768}),
    "gpt-pro": (Provider(3000, OPENAI_TEMPERATURE, only_responses=True), NO_TEMPERATURE | {"api": "responses"}),
    "claude-opus": (Provider(1500, CLAUDE_TEMPERATURE), NO_TEMPERATURE),
    "claude-haiku": (Provider(most_tokens=64_000), {}),
    "gemini": (Provider(5000, most_tokens=65_536), {"max_tokens": 32768}),
    "deepseek": (Provider(6000, most_tokens=8192), {"max_tokens": 8192}),
    "kimi": (Provider(2000, KIMI_TEMPERATURE), NO_TEMPERATURE),
    "qwen": (Provider(2500, only_streams=True), {"stream": True, "max_tokens": 32768}),
    "llama": (Provider(most_tokens=8192), {}),
}


def settings_in(study):
    return next(iter(YAML().load(study / "params.yaml")["models"].values()))


def answer_in(study):
    (answer,) = json.loads((study / "reports/answers.json").read_text())
    return answer


def diagnose(folder, server, *options, **more):
    command = "cotscope", "diagnose", "s", "--task", "count", "--model", "m", "--base-url", server.url
    return sh(folder, *command, *options, **more)


@pytest.mark.parametrize(
    "name", [name if name == "gpt" else pytest.param(name, marks=pytest.mark.slow) for name in MODELS]
)
def test_a_faultless_model_is_found_faultless_with_no_edit(serve, prefect, tmp_path, name):
    provider, learnt = MODELS[name]
    said = diagnose(tmp_path, serve(provider))
    answer, settings = answer_in(tmp_path / "s"), settings_in(tmp_path / "s")
    assert learnt.items() <= settings.items()
    assert (answer["horizon"]["over"], answer["causes"], answer["failures"]) == (True, [], [])
    assert (answer["fix"]["confirmed"], answer["fix"]["chunk_size"], answer["fix"]["accuracy"]) == (True, 100, 1)
    assert answer["fix"]["reasoning_tokens"] == provider.thinks
    assert ("tokens of reasoning" in said) == bool(provider.thinks)
    recipe = json.loads((tmp_path / "s" / answer["fix"]["recipe"]).read_text())
    assert {key: recipe["model"][key] for key in learnt} == learnt


@pytest.mark.lengthy
@pytest.mark.parametrize("name", ["gpt", "gpt-pro", "claude-opus", "deepseek", "kimi", "qwen"])
def test_init_learns_what_the_server_takes_and_says_so(serve, tmp_path, capsys, name):
    provider, learnt = MODELS[name]
    server = serve(provider)
    init_study(tmp_path, "quick", "m", server.url, None, effort="Low", tries_the_model=True)
    assert learnt.items() <= settings_in(tmp_path).items()
    assert capsys.readouterr().err.count("params.yaml now has") == 1
    last = server.requests[-1]
    assert "low" in (last.get("reasoning_effort"), last.get("reasoning", {}).get("effort"))
    assert len(server.requests) <= 6


def test_a_limit_of_the_users_is_kept_and_then_there_is_no_horizon(serve, prefect, tmp_path):
    said = diagnose(tmp_path, serve(Provider(8000)), "--max-tokens", 4096, "--max-calls", 300)
    answer = answer_in(tmp_path / "s")
    assert (settings_in(tmp_path / "s")["max_tokens"], answer["horizon"], answer["causes"]) == (4096, None, [])
    first_line = said.rpartition("m on count")[2].strip().splitlines()[0]
    assert first_line.startswith("Cut off")
    assert "0% right" not in said.partition("Fix")[0]
    assert (answer["best"], "cotscope solve" in said) == (None, False)


def test_a_generous_limit_neither_stalls_nor_passes_the_default_cap_and_the_proposer_learns_too(
    serve, prefect, tmp_path
):
    server = serve(Provider(8000, **OPENAI))
    diagnose(tmp_path, server, "--price", "0.25/2", "--target", 0.8, "--proposer", "other")
    params = YAML().load(tmp_path / "s/params.yaml")
    assert all(NO_TEMPERATURE.items() <= one.items() for one in params["models"].values())
    assert answer_in(tmp_path / "s")["fix"]["confirmed"]
    assert len(server.requests) * 8000 * 2e-6 < params["run"]["max_total_cost"]


def test_a_setting_of_the_users_is_never_dropped_and_the_message_gives_the_edit(serve, folder):
    study = folder(serve(Provider(temperature=KIMI_TEMPERATURE)).url, {"temperature": 0.2})
    with pytest.raises(UserError, match="temperature: null"):
        study.generate()


def test_in_python_the_error_gives_the_argument(serve):
    model = cotscope.Model(name="m", base_url=serve(Provider(only_responses=True)).url)
    with pytest.raises(UserError, match="Pass api='responses'"):
        cotscope.Solver("count", model, store=False).solve(["a", "b"])


def test_a_search_for_the_horizon_stops_where_the_limit_is_met(serve, folder):
    study = folder(serve(Provider()).url, {"max_tokens": 600}, conditions=None, search=["horizon", "fix"], lengths=[20])
    answer = answer_in(study.report().root)
    assert (answer["horizon"]["over"], answer["horizon"]["length"], answer["failures"]) == (True, 64, [])
    assert "From length 128 on, the token limit ended 4 of 4" in " ".join(answer["notes"])
