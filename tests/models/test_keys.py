"""A key goes to its own server alone, and alters no reply."""

import pytest

from cotscope import Solver, UserError
from cotscope.commands.diagnose_params import DiagnoseOptions, params_for
from cotscope.files import Layout
from cotscope.params.model import move_model
from cotscope.tasks import built_in
from tests.support.recipes import write_recipe
from tests.support.server import error


@pytest.mark.parametrize(("variable", "sent"), [(None, None), ("OTHER_KEY", "Bearer other")])
def test_a_recipes_key_does_not_follow_to_another_server(serve, tmp_path, monkeypatch, variable, sent):
    monkeypatch.setenv("OWN_KEY", "own")
    monkeypatch.setenv("OTHER_KEY", "other")
    own, other = serve(), serve()
    recipe = write_recipe(tmp_path, own.url, {"api_key_env": "OWN_KEY"})
    for server, key in ((own, None), (other, variable)):
        with Solver.load(recipe, base_url=server.url, api_key_env=key, store=False) as solver:
            solver.solve("ab")
    assert (own.keys, other.keys) == ({"Bearer own"}, {sent})


@pytest.mark.parametrize(
    ("address", "keeps"),
    [("https://a.example/v2", True), ("http://a.example/v1", False), ("https://a.example.b.example/v1", False)],
)
def test_the_same_server_has_the_same_scheme_host_and_port(address, keeps):
    move_model(settings := {"base_url": "https://a.example:443/v1", "api_key_env": "KEY"}, address, None)
    assert ("api_key_env" in settings) == keeps


def test_a_studys_key_does_not_follow_either(folder):
    study = folder("https://a.example/v1", {"name": "m", "api_key_env": "KEY"})
    study.params["experiments"] = {"how": study.experiment, "why": study.experiment}
    asked = DiagnoseOptions("count", "m", "https://b.example/v1", *[None] * 6, prefill=False)
    model = params_for(asked, built_in("count"), Layout(study.save().root))["models"]["m"]
    assert (model["base_url"], "api_key_env" in model) == ("https://b.example/v1", False)


@pytest.mark.parametrize(("key", "kept"), [("anything", True), ("not-needed", True), ("sk-4fQ9x27LmZ", False)])
def test_only_a_key_that_is_no_word_is_blanked_in_a_reply(serve, monkeypatch, key, kept):
    monkeypatch.setenv("KEY", key)
    server = serve(lambda _: f"It takes {key} but steel. {{Result: 1}}")
    with Solver("count", {"name": "m", "base_url": server.url, "api_key_env": "KEY"}, store=False) as solver:
        assert (key in solver.solve("ab").replies[0]) == kept


def test_a_key_among_the_headers_is_blanked_in_an_error(serve):
    server = serve(lambda _: error(401, "The key swordfish is not known."))
    solver = Solver("count", {"name": "m", "base_url": server.url}, headers={"api-key": "swordfish"}, store=False)
    with solver, pytest.raises(UserError, match=r"The key \[API key\] is not known"):
        solver.solve("ab")
