"""`cotscope pin`: move a study to the installed release, and say what that will buy."""

from cotscope.commands.pipeline_files import refresh_pipeline
from cotscope.errors import note
from cotscope.files import find_study
from cotscope.study import load_study
from cotscope.study.params_file import read_params
from cotscope.study.pin import write_pin
from cotscope.sweep.plan.estimates import plan, resumed_chains


def pin_study() -> None:
    layout = find_study()
    read_params(layout.params)
    note(f"Pinned to cotscope {write_pin(layout.root).release}. `cotscope run` brings the scores up to date.")
    refresh_pipeline(layout.root)
    estimates = plan(load_study(layout.root))
    calls = sum(one.calls.low for one in estimates)
    if calls:
        note(f"It will have to buy {calls:,.0f} or more calls; `cotscope plan` gives their cost.")
        resumed = resumed_chains(estimates)
        if resumed:
            note(resumed)
    else:
        note("Every reply that it needs is stored, so it will buy nothing.")
