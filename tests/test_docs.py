"""The docs' examples, run as they are written."""

import doctest
import inspect
import json
import re
import shutil
import sys
from decimal import Decimal

import pytest
from ruamel.yaml import YAML

import cotscope
from cotscope.params.model import Model
from cotscope.params.sections import Experiment, Run
from cotscope.tasks.wording import PROMPTS
from tests.support.agents import clerk, strict
from tests.support.applications import model as rater
from tests.support.elements import reader
from tests.support.solvers import perfect, problem
from tests.support.studies import REPOSITORY, read_csv, sh

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(DOCS.rglob("*.md"))]
ADDRESS = "http://localhost:8000/v1"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def keeps_stock(body):
    if "start stock" not in str(body):
        return perfect(body)
    _, stock, changes = problem(body)
    for change in changes:
        stock = max(0, int(stock) + int(change))
    return f"{{Result: {stock}}}"


def test_three_commands_lead_from_an_endpoint_to_a_diagnosis(serve, tmp_path, prefect):
    commands, server = blocks("guides/own-study.md", "sh")[0], serve()
    assert len(commands.splitlines()) == 3
    sh(tmp_path, "sh", "-ec", commands.replace(ADDRESS, server.url))
    (diagnosis,) = json.loads((tmp_path / "my-study/reports/diagnosis.json").read_text("utf-8"))
    assert (diagnosis["cause"], diagnosis["chunks"]) == ("none", 5)
    assert len(server.requests) <= 8000


def test_own_task_wording_and_items(serve, folder):
    study = folder(serve(keeps_stock).url)
    (study.root / "custom/stock.py").write_text(blocks("guides/own-study.md", "python")[0])
    (study.root / "custom/lists.csv").write_text(blocks("guides/own-study.md", "csv")[0])
    study.params["experiments"] = {}
    for block in blocks("guides/own-study.md", "yaml"):
        for name, experiment in YAML(typ="safe").load(block)["experiments"].items():
            study.params["experiments"][name] = experiment | ({} if "inputs" in experiment else {"items": 3})
    study.params["experiments"]["wording"]["tasks"] = ["count"]
    items = study.score().items()
    assert items.groupby("experiment").size().to_dict() == {"stock": 15, "wording": 27, "mine": 4}
    assert set(items["outcome"]) == {"correct"}


def test_a_task_that_is_no_fold(serve, folder):
    def median(body):
        numbers = sorted(json.loads(problem(body)[1]))
        return f"{{Result: {numbers[3]}}}"

    study = folder(serve(median).url, tasks=["custom/median.py"])
    (study.root / "custom/median.py").write_text(blocks("guides/own-study.md", "python")[1])
    assert {row[3] for row in study.outcomes()} == {"correct"}


@pytest.mark.lengthy
def test_replies_recorded_elsewhere(tmp_path):
    (tmp_path / "replies.jsonl").write_text(blocks("guides/logs.md", "jsonl")[0])
    sh(tmp_path, "sh", "-ec", blocks("guides/logs.md", "sh")[0])
    assert [row["accuracy"] for row in read_csv(tmp_path / "scored/cells.csv")] == ["0.0", "1.0"]


@pytest.mark.lengthy
def test_the_python_page(serve, folder, tmp_path):
    server = serve()
    folder(server.url, name="my-study").score()
    said = sh(
        tmp_path, sys.executable, "-c", "\n".join(blocks("guides/python.md", "python")).replace(ADDRESS, server.url)
    )
    assert "[4, 5, 9, 15, 26, 31] [[4, 31], " in said


@pytest.mark.parametrize(
    "block",
    [
        b
        for page in ("reference/params", "reference/endpoints", "reference/engines", "guides/monitoring")
        for b in blocks(f"{page}.md", "yaml")
    ],
)
def test_the_settings_shown_take_effect(folder, block):
    study, shown = folder(), YAML(typ="safe").load(block)
    study.params |= shown
    assert is_part(shown, study.load().params.model_dump())


@pytest.mark.lengthy
def test_the_page_for_agent_builders(serve, tmp_path):
    page, server = "guides/conversations.md", serve(strict(clerk))
    shutil.copytree(REPOSITORY / "examples/support", tmp_path, dirs_exist_ok=True)
    assert (tmp_path / "support.yaml").read_text() == blocks(page, "yaml")[0]
    said = " ".join(sh(tmp_path, "sh", "-ec", blocks(page, "sh")[0].replace(ADDRESS, server.url)).split())
    assert all(words in said for words in ("no longer holds the answer", "right under window-8"))
    assert "still end right" not in said
    loop, policy = blocks(page, "python")
    assert sh(tmp_path, sys.executable, "-c", loop.replace(ADDRESS, server.url)) == "{Result: 4120}\n"
    (tmp_path / "policies.py").write_text(policy)
    model = {"name": "m", "base_url": server.url}
    items = cotscope.run(tmp_path / "support.yaml", "policies.py:trimmed", model, folder=tmp_path)
    assert set(items["failure"].fillna("none")) == {"none", "dropped"}


def test_the_carry_that_is_shown(serve, tmp_path):
    (tmp_path / "rating.yaml").write_text(blocks("reference/task-files.md", "yaml")[0])
    with cotscope.Solver(tmp_path / "rating.yaml", {"name": "m", "base_url": serve(rater).url}, store=False) as solver:
        assert solver.solve(["- 2 stars", "- 5 stars"] * 8, fields={"product": "a kettle"}).answer == Decimal("3.5")


def test_the_each_that_is_shown(serve, tmp_path):
    (tmp_path / "ledger.yaml").write_text(blocks("reference/task-files.md", "yaml")[1])
    with cotscope.Solver(
        tmp_path / "ledger.yaml", {"name": "m", "base_url": serve(reader()).url}, store=False
    ) as solver:
        assert solver.solve(["We get $5.", "We pay $2."] * 8, 1).answer == 25


@pytest.mark.lengthy
def test_the_guide_to_labelling_rows(serve, tmp_path, prefect):
    def topic(message, body):
        is_about_money = re.search("pay me|money|charged", message)
        return "refund" if is_about_money else "login" if re.search("password|locked|sign-in", message) else "delivery"

    folder = shutil.copytree(REPOSITORY / "examples/topics", tmp_path / "topics")
    assert blocks("guides/rows.md", "yaml") == [(folder / "topics.yaml").read_text()]
    commands = "".join(blocks("guides/rows.md", "sh")).replace(ADDRESS, serve(reader(topic)).url)
    assert "50 rows a call" in " ".join(sh(folder, "sh", "-ec", commands).split())
    rows = list(map(json.loads, (folder / "labels.jsonl").read_text().splitlines()))
    assert [row["answer"] == row["category"] for row in rows] == [True] * 200


def is_part(shown, loaded):
    """Whether every value that a page shows is in effect, allowing for the forms that a value is brought into."""
    if isinstance(shown, dict):
        return all(is_part(value, loaded[key]) for key, value in shown.items())
    if isinstance(shown, list) and isinstance(loaded, dict):
        return [span["min"] for span in loaded["default"]] == shown
    return loaded in (shown, [shown])


def test_every_key_and_prompt_is_documented():
    keys, wording = ((DOCS / page).read_text("utf-8") for page in ("reference/params.md", "guides/own-study.md"))
    assert not [key for section in (Model, Experiment, Run) for key in section.model_fields if f"`{key}`" not in keys]
    assert not [name for name in PROMPTS if f"`{name}`" not in wording]


@pytest.mark.parametrize("name", cotscope.__all__)
def test_the_reference_has_every_public_name_with_its_arguments(name):
    (shown,) = re.findall(
        rf"^### `{name}(?:\((.*)\))?`$", (DOCS / "reference/python.md").read_text("utf-8"), re.MULTILINE
    )
    if name not in ("Compactor", "Fold", "Puzzle", "Task", "Model", "UserError"):
        assert re.findall(r"\w+", shown) == list(inspect.signature(getattr(cotscope, name)).parameters)


@pytest.mark.parametrize("name", ["Fold", "Model", "Puzzle", "Solution", "Step", "Task", "Template", "UserError"])
def test_the_example_on_a_public_class_runs(name):
    public = getattr(cotscope, name)
    example = doctest.DocTestParser().get_doctest(public.__doc__, dict(vars(inspect.getmodule(public))), name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


def test_the_gallery_is_current():
    assert sh(REPOSITORY, sys.executable, "-m", "docs.gallery") == (DOCS / "reference/tasks.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_plan_for_the_papers_lengths_is_a_valid_study(folder):
    study = folder()
    study.params = YAML(typ="safe").load(REPOSITORY / "plans/papers.yaml")
    assert set(study.load().designs) == {"sui"}
