"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from cotscope.errors import note, plain_errors

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
batch = Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(batch, name="batch", help="Run a sweep through a batch API or batch files.")

ModelSlug = Annotated[str, Argument(help="The model's key in params.yaml.")]


EngineOption = Annotated[
    Literal["embedded", "openvino"] | None,
    Option(help="Run the model on this machine. openvino takes any chat model on Hugging Face."),
]

DetailsOption = Annotated[bool, Option("--details", help="Print the evidence under each answer.")]

EffortOption = Annotated[
    str | None, Option(metavar="LEVEL", help="How hard the model reasons, in its server's words: none, low, high…")
]

SameModelOption = Annotated[
    bool, Option("--same-model", help="Any address serves the same weights as those whose replies are stored.")
]


def _version(asked: bool) -> None:
    if asked:
        from cotscope.study.pin import installed

        print(installed().release)
        raise Exit


@app.callback()
def cotscope(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Show the release.")] = False,
) -> None:
    """Find how far a language model gets on a long step-by-step task, why it fails, and what fixes it."""


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    preset: Annotated[
        Literal["quick", "paper", "diagnose"] | None,
        Option(help="By default quick, or diagnose when a model is named."),
    ] = None,
    model: Annotated[str | None, Option(help="The name that the server knows it by, or a .gguf file.")] = None,
    base_url: Annotated[str | None, Option(help="Such as http://localhost:8000/v1. By default OpenAI's.")] = None,
    api_key_env: Annotated[str | None, Option(help="The environment variable that holds the API key.")] = None,
    engine: EngineOption = None,
    effort: EffortOption = None,
) -> None:
    """Make a study: a git and DVC repository. Tries an endpoint with one item. Overwrites nothing."""
    from cotscope.commands.init import init_study

    init_study(
        folder,
        preset or ("diagnose" if model else "quick"),
        model,
        base_url,
        api_key_env,
        engine=engine,
        effort=effort,
        tries_the_model=True,
    )


@app.command()
def diagnose(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the study goes. Run again, it goes on.")],
    task: Annotated[str, Option(metavar="NAME|FILE", help="A built-in task, or a .py or .yaml file.")],
    model: Annotated[str | None, Option(help="The name that the server knows it by. By default, embedded.")] = None,
    base_url: Annotated[str | None, Option(help="Such as http://localhost:8000/v1. By default OpenAI's.")] = None,
    api_key_env: Annotated[str | None, Option(help="The environment variable that holds the API key.")] = None,
    length: Annotated[int | None, Option(min=1, help="The length that the fix must hold at. By default 100.")] = None,
    target: Annotated[float | None, Option(help="The accuracy that you need. By default 0.9.")] = None,
    max_cost: Annotated[
        float | None, Option(min=0, help="Dollars, for all runs together. By default 10; inf lifts the cap.")
    ] = None,
    max_calls: Annotated[int | None, Option(min=0, help="Calls, for all runs together.")] = None,
    price: Annotated[
        str | None, Option(metavar="IN/OUT[/CACHED]", help="Dollars per million tokens, if no list has them.")
    ] = None,
    prefill: Annotated[bool, Option("--prefill", help="The server continues a last assistant message.")] = False,
    inputs: Annotated[
        Path | None, Option(metavar="FILE", help="Search on these inputs of the task instead of drawn ones.")
    ] = None,
    engine: EngineOption = None,
    max_tokens: Annotated[int | None, Option(min=1, help="The token limit of a reply.")] = None,
    proposer: Annotated[
        str | None, Option(metavar="NAME", help="A model at the same address that proposes carries or templates.")
    ] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="CONDITION", help="What you run today, such as compact-8. By default one plain call."),
    ] = None,
    same_model: SameModelOption = False,
    effort: EffortOption = None,
    details: DetailsOption = False,
) -> None:
    """Find how far a model gets on a task, why it fails, and the cheapest fix."""
    options = dict(locals())
    from cotscope.commands import diagnose as command
    from cotscope.commands.diagnose_params import DiagnoseOptions

    del options["folder"], options["details"]
    command.diagnose(folder, DiagnoseOptions(**options), details)


@app.command()
def solve(
    recipe: Annotated[Path, Argument(help="A file from a study's reports/recipes/.")],
    file: Annotated[Path, Argument(help="The inputs, with the columns that the task names.")],
    out: Annotated[Path, Option(metavar="FILE.jsonl", help="Gets each row, with its answer or its failure.")],
    base_url: Annotated[str | None, Option(help="Another address than the one that was measured.")] = None,
    api_key_env: Annotated[
        str | None, Option(help="The variable with the API key. Another server never gets the recipe's.")
    ] = None,
    task: Annotated[Path | None, Option(help="The task's .py file, where the recipe asks for it.")] = None,
    max_cost: Annotated[
        float | None, Option(min=0, help="Dollars, for this run. By default 10; inf lifts the cap.")
    ] = None,
    concurrency: Annotated[int, Option(min=1, help="The most calls in flight.")] = 64,
    same_model: SameModelOption = False,
    any_length: Annotated[bool, Option("--any-length", help="Solve rows that are too long for the recipe.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an --out that this command did not write.")] = False,
) -> None:
    """Run a recipe on new inputs. After a kill, the same command goes on where it was."""
    from cotscope.commands.solve import solve_file

    options = {"base_url": base_url, "api_key_env": api_key_env, "task": task, "max_cost": max_cost}
    raise Exit(
        solve_file(recipe, file, out, concurrency, overwrite, same_model=same_model, any_length=any_length, **options)
    )


@app.command()
def run(
    offline: Annotated[bool, Option("--offline", help="Fail on a missing reply instead of asking.")] = False,
    force: Annotated[bool, Option("--force", help="Run every stage. Stored replies are not bought again.")] = False,
    afresh: Annotated[bool, Option("--afresh", help="Buy anew the replies that dvc.lock lists but are gone.")] = False,
    retry_too_long: Annotated[bool, Option("--retry-too-long", help="Ask again after context overflows.")] = False,
    details: DetailsOption = False,
) -> None:
    """Run `dvc repro` in cotscope's own environment."""
    from cotscope.commands.launch import run_study
    from cotscope.commands.own_rows import keep_rows_out_of_git
    from cotscope.study import load_study

    # DVC would only say that params.yaml is corrupted, and would not look at `run` at all.
    study = load_study()
    keep_rows_out_of_git(study)
    raise Exit(run_study(study, offline, force, afresh, retry_too_long, details))


@app.command()
def plan(as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> None:
    """Show the calls, tokens and cost still to be paid. Asks no model."""
    from cotscope.commands.plan import print_plan

    print_plan(as_json)


@app.command()
def show(
    item_id: str,
    condition: Annotated[list[str] | None, Option(help="Only this condition; may be repeated.")] = None,
    model: Annotated[str | None, Option(help="Only this model.")] = None,
    full: Annotated[bool, Option("--full", help="Also show earlier turns and reasoning.")] = False,
) -> None:
    """Show an item's prompts, replies and states under each condition."""
    from cotscope.commands.show import print_item

    print_item(item_id, condition or [], model, full)


@app.command()
def score(
    files: Annotated[list[Path], Argument(help="Tables of replies, or logs of inspect_ai, lm-eval or a batch.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the scores and the page go.")],
    task: Annotated[list[str] | None, Option(metavar="NAME|FILE", help="A task; may be repeated.")] = None,
    column: Annotated[
        list[str] | None, Option(metavar="NAME=PATH", help="Where a column is, as in input=metadata.letters.")
    ] = None,
    answer: Annotated[str | None, Option(metavar="REGEX", help="Its last match in a reply is the answer.")] = None,
    requests: Annotated[Path | None, Option(metavar="FILE", help="The input file of a batch.")] = None,
    details: DetailsOption = False,
) -> None:
    """Grade replies that were recorded elsewhere. Several files are taken as one log."""
    from cotscope.commands.score import score_replies

    score_replies(files, out, task or [], column or [], answer, requests, details)


@app.command()
def check(
    against: Annotated[
        str | None, Option(metavar="DIR|REV", help="Another study, or a git revision of this one.")
    ] = None,
    min_horizon: Annotated[float | None, Option(metavar="N", help="Every horizon must reach this length.")] = None,
    min_accuracy: Annotated[
        float | None, Option(metavar="A", help="The best way to solve each task must reach this.")
    ] = None,
) -> None:
    """A gate for CI: exit with 0 if the study holds up, 3 if it falls short, and 1 on an error."""
    from cotscope.commands.check import check as check_study

    raise Exit(check_study(against, min_horizon, min_accuracy))


@app.command()
def ui(port: Annotated[int, Option(min=1, max=65535)] = 4200) -> None:
    """Serve the Prefect UI for this study. It shows the sweeps that have run, and those that are running."""
    from cotscope.commands.launch import serve_ui

    serve_ui(port)


@app.command()
def pin() -> None:
    """Pin the study to this release of cotscope."""
    from cotscope.commands.pin import pin_study

    pin_study()


@batch.command("run")
def batch_run(
    model: ModelSlug,
    wait: Annotated[bool, Option(help="Wait for each round; or submit or collect once, and return.")] = True,
    poll: Annotated[float, Option(min=0.01, help="Seconds between looks at a batch.")] = 60,
    round_size: Annotated[int | None, Option(min=1, help="The most calls to have queued at once.")] = None,
) -> None:
    """Ask for what is missing through OpenAI's Batch API, round after round."""
    from cotscope.study import load_study
    from cotscope.sweep.batch.rounds import run_batches

    done = run_batches(load_study(), model, poll, wait, round_size)
    note("Nothing is missing. Now run `cotscope run`." if done else "A batch is running. Run this again to collect it.")


@batch.command("export")
def batch_export(model: ModelSlug, folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Write the next round's requests for `vllm run-batch`, and print the files' paths."""
    from cotscope.study import load_study
    from cotscope.sweep.batch.rounds import export_round

    files = export_round(load_study(), model, folder)
    note(f"{files.count:,} calls are exported." if files.count else "Nothing is missing. Now run `cotscope run`.")
    for path in files.paths:
        print(path)


@batch.command("import")
def batch_import(model: ModelSlug, files: list[Path]) -> None:
    """Store the replies in these result files."""
    from cotscope.study import load_study
    from cotscope.sweep.batch.rounds import import_results

    import_results(load_study(), model, files)


def main() -> None:
    with plain_errors():
        app()
