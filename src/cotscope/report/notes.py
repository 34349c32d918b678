"""What a reader must know before trusting a table."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from cotscope.analysis.scores import CellScores, ExperimentScores
from cotscope.replies import CUT_PROMPT_WARNING, OVERSIZE_WARNING
from cotscope.report.words.conditions import template_in_words
from cotscope.report.words.figures import counted, listed
from cotscope.report.words.probes import WAYS

INTERVALS = "Brackets hold 95% Wilson intervals."
OURS = "† Our reconstruction: the paper does not give it."
STEPS = (
    "A step is judged from the model's own previous state. Where the template writes no state, or the task is no fold, "
    "lines are judged up to the first that differs from a faultless trace."
)
_GAPS = "Gaps are paired by item, with 95% intervals; p is from McNemar's exact test, {}, and * marks p < 0.05."
GAPS = _GAPS.format("Holm-corrected over the experiment")
GAPS_OF_A_TABLE = _GAPS.format("Holm-corrected within this table")
_CELLS_NAMED = 6
# A note counts the chains that were cut off once any condition has more than this share of them.
_NOTABLE_CUT_OFF = 0.05


def is_ours(experiment: ExperimentScores, cell: CellScores) -> bool:
    template = experiment.about.tasks[cell.task].templates.get(cell.parsed.template or "")
    return cell.parsed.protocol.reconstructed or bool(template and template.reconstructed)


def provenance(experiment: ExperimentScores, cells: Sequence[CellScores] | None = None) -> str:
    """Ends the caption of every measured table and figure. `cells` are those that it shows, unless it shows all."""
    alike: dict[str, list[str]] = defaultdict(list)
    templated = bool(experiment.probes) or any(condition.template for condition in experiment.conditions.values())
    for slug, model in experiment.models.items():
        facts = []
        if model.examples and templated:
            facts.append(f"{counted(model.examples, 'worked example')} with each template")
        if model.merge and (experiment.cells or any(probes.sampled for probes in experiment.probes)):
            facts.append("equal prompts share one reply, so items are not independent draws of the model's noise")
        alike["; ".join(facts)].append(slug if model.name == slug else f"{slug} ({model.name})")
    sentences = [" and ".join(names) + (f", {said}" if said else "") for said, names in alike.items()]
    prompts = " The study's params.yaml sets some of the prompts." if experiment.about.own_prompts else ""
    if experiment.about.tokens_per_element:
        prompts += " A reply's token limit goes by the length of its input."
    cut_off = _cut_off_note(experiment.cells if cells is None else cells)
    return f"Measured on {'. Also on '.join(sentences)}.{prompts}{cut_off}{skipped_note(experiment)}"


def departures(experiment: ExperimentScores, cells: Sequence[CellScores]) -> str:
    """How the prompts behind these cells differ from the paper's."""
    departing = []
    if any(cell.facts.layout == "numbered" for cell in cells):
        departing.append("numbering the elements")
    if any(cell.parsed.template and experiment.models[cell.model].examples for cell in cells):
        departing.append("showing worked examples")
    wording = "Prompts and step templates are paraphrases, and not the paper's own words."
    return f"{wording} They depart from the paper in {listed(departing)}." if departing else wording


def _cut_off_note(cells: Sequence[CellScores]) -> str:
    """By model and condition, since a limit that ends some chains more often than others makes a gap of its own."""
    models, counts = dict.fromkeys(cell.model for cell in cells), []
    for model in models:
        chains, cut_off = Counter[str](), Counter[str]()
        for cell in (cell for cell in cells if cell.model == model):
            chains[cell.condition] += cell.replies
            cut_off[cell.condition] += cell.outcomes["truncated"]
        if any(cut_off[name] > _NOTABLE_CUT_OFF * chains[name] for name in chains):
            own = listed([f"{cut_off[name]:,} of {chains[name]:,} under {name}" for name in chains if cut_off[name]])
            counts.append(f"for {model}, {own}" if len(models) > 1 else own)
    return f" Chains that reached the token limit count as wrong: {'; '.join(counts)}." if counts else ""


def probing(experiment: ExperimentScores) -> str:
    ways = dict.fromkeys(WAYS[probes.method] for probes in experiment.probes)
    settings = dict.fromkeys(f"{template_in_words(one.template)} and a {one.layout} input" for one in experiment.probes)
    return f"Steps were probed {' or '.join(ways)}, with {' or '.join(settings)}."


def skipped_note(experiment: ExperimentScores) -> str:
    counts = [
        f"{len(cell.skipped):,} of {cell.model}, {cell.task}, L = {cell.length}, {cell.condition}"
        for cell in experiment.with_skips
    ]
    more = f"; and {len(counts) - _CELLS_NAMED:,} more cells" if counts[_CELLS_NAMED:] else ""
    named = "; ".join(counts[:_CELLS_NAMED]) + more
    return f" Items skipped because a request keeps failing, and in no n: {named}." if counts else ""


def warnings(experiment: ExperimentScores) -> list[str]:
    found = []
    if experiment.with_skips:
        found.append(f"{experiment.name}:{skipped_note(experiment)} skipped.csv names them.")
    oversize = sum(cell.facts.oversize for cell in experiment.cells)
    if oversize:
        found.append(
            f"{experiment.name}: {oversize:,} of the replies {'is' if oversize == 1 else 'are'} {OVERSIZE_WARNING}"
        )
    for cells in experiment.places():
        for one, other in combinations(cells, 2):
            # One chunk is the whole input by definition.
            if one.asks_the_same_as(other) and one.parsed.template != other.parsed.template:
                found.append(
                    f"{one.model}, {one.task}: {one.condition} and {other.condition} send the very same prompts, so "
                    "no gap is given between them. Does the study's own `solve` prompt lack {{ method }}?"
                )
    found = list(dict.fromkeys(found))
    cut: dict[str, int] = defaultdict(int)
    too_long: dict[str, int] = defaultdict(int)
    for cell in experiment.cells:
        cut[cell.model] += cell.facts.cut_prompts * cell.seems_cut
        too_long[cell.model] += cell.outcomes["too_long"]
        served = cell.facts.served_models
        if len(served) > 1:
            where = f"{cell.model}, {cell.task}, L = {cell.length}, {cell.condition}"
            found.append(
                f"{where}: several models served this cell ({', '.join(served)}). Pin one in name or extra_body."
            )
    found += [f"{model}: in {calls:,} calls, {CUT_PROMPT_WARNING}" for model, calls in cut.items() if calls]
    return found + [
        f"{model}: {items:,} items of {experiment.name} overflowed the context, and count as failures. Lower "
        "max_tokens, or raise the server's context and run `cotscope run --retry-too-long`."
        for model, items in too_long.items()
        if items
    ]
