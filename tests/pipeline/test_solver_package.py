"""The distribution `cotscope-solver`, installed as a user would."""

import shutil
import tomllib

import pytest

from tests.support.ledgers import bookkeeper
from tests.support.studies import FIXTURES, REPOSITORY, sh

UV = REPOSITORY / "uvw"
PROGRAM = """
import sys
from decimal import Decimal
from cotscope import Solver, UserError, extract

with Solver.load("recipes/clerk-ledger.json", base_url=sys.argv[1]) as solver:
    print(solver.solve(["Cash sales bring in $10.25.", "We pay $3.50 for stock."] * 6, start=100).answer)
print(extract("{Result: 1,204.50}", Decimal))
try:
    from cotscope import run
except UserError as error:
    print(error)
try:
    Solver("count", {"name": "HuggingFaceTB/SmolLM2-135M-Instruct", "engine": "embedded"}).solve("ab")
except UserError as error:
    print(error)
"""


def test_both_distributions_have_one_version_and_the_same_bounds():
    full, small = (
        tomllib.loads((REPOSITORY / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "packages/solver")
    )
    assert small["version"] == full["version"]
    assert set(small["dependencies"]) < set(full["dependencies"])


@pytest.mark.lengthy
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_solver_installs_small_and_runs_a_recipe(clone, tmp_path, serve, origin):
    package = f"cotscope-solver @ git+{clone.as_uri()}#subdirectory=packages/solver"
    if origin == "wheel":
        sh(tmp_path, UV, "build", "--quiet", "--out-dir", "dist", clone / "packages/solver")
        (package,) = tmp_path.glob("dist/*.whl")
    sh(tmp_path, UV, "venv", "--quiet", "environment")
    python = tmp_path / "environment/bin/python"
    sh(tmp_path, UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, package)
    assert sum(path.stat().st_size for path in (tmp_path / "environment/lib").rglob("*")) < 100e6

    shutil.copytree(FIXTURES / "release-0.2.0/recipes", tmp_path / "recipes")
    answer, extracted, *refusals = sh(tmp_path, python, "-c", PROGRAM, serve(bookkeeper).url).splitlines()
    assert (answer, extracted) == ("140.50", "1204.50")
    assert [line.partition(" needs ")[0] for line in refusals] == ["cotscope.run", "engine: embedded"]
    assert all("install cotscope:" in line for line in refusals)
    assert "the command line needs" in sh(tmp_path, python, "-m", "cotscope", fails=True)
