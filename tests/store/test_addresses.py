"""Two servers may know different weights by one name."""

import json
import shutil

import pytest

import cotscope
from cotscope import Solver, UserError
from tests.support.recipes import write_recipe


def wrong(body):
    return "{Result: 99}"


def test_a_study_stops_at_a_new_address_until_it_is_told_what_that_serves(serve, folder):
    first, second = serve(wrong), serve()
    study = folder(first.url).generate()
    # As in a clone, which has the record alone.
    shutil.rmtree(study.root / ".cotscope")
    study.model["base_url"] = second.url
    with pytest.raises(UserError, match=r"models\.m\.same_model.*models\.m\.revision"):
        study.generate()
    study.model["revision"] = "tuned"
    assert ({row[3] for row in study.outcomes()}, len(second.requests)) == ({"correct"}, 10)
    study.model |= {"revision": None, "same_model": True}
    assert ({row[3] for row in study.outcomes()}, len(second.requests)) == ({"wrong"}, 10)
    assert str(first.port) not in (study.root / "data/replies/m/_store.json").read_text().replace('"', " ").split()


def test_one_shared_address_or_another_name_of_this_machine_is_enough(serve, folder):
    first, second = serve(), serve()
    study = folder(first.url).generate()
    for addresses in ([first.url, second.url], second.url.replace("127.0.0.1", "localhost") + "/"):
        study.model["base_url"] = addresses
        study.generate()
    assert len(first.requests) + len(second.requests) == 10


def test_a_store_that_has_noted_no_address_takes_its_first(serve, folder):
    study = folder(serve().url).generate()
    shutil.rmtree(study.root / ".cotscope")
    about = json.loads((file := study.root / "data/replies/m/_store.json").read_text())
    del about["addresses"]
    file.write_text(json.dumps(about))
    study.model["base_url"] = serve().url
    study.generate().model["base_url"] = serve().url
    with pytest.raises(UserError, match="another address"):
        study.generate()


def test_an_address_at_which_nothing_was_answered_is_not_noted(serve, folder):
    study = folder()
    with pytest.raises(UserError, match="base_url"):
        study.generate()
    study.model["base_url"] = serve().url
    assert len(study.outcomes()) == 10


def test_python_and_recipes_stop_there_too(serve, tmp_path):
    first, second = serve(wrong), serve()
    cotscope.run("count", "cot", {"name": "m", "base_url": first.url}, lengths=[4], items=2, folder=tmp_path)
    with pytest.raises(UserError, match="another address"):
        cotscope.run("count", "cot", {"name": "m", "base_url": second.url}, lengths=[4], items=2, folder=tmp_path)
    recipe = write_recipe(tmp_path, second.url)
    with Solver.load(recipe, folder=tmp_path / "app") as solver:
        solver.solve("ab")
    with pytest.raises(UserError, match="another address"):
        Solver.load(recipe, base_url=first.url, folder=tmp_path / "app")
    with Solver.load(recipe, base_url=first.url, same_model=True, folder=tmp_path / "app") as solver:
        assert solver.solve("ab").answer == 1
