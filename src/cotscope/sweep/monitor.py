"""Prefect's settings for a study. They must be in the environment before Prefect is imported."""

import os
from urllib.error import HTTPError
from urllib.request import urlopen

from cotscope.errors import UserError
from cotscope.files import Layout

_SETTINGS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    # The terminal has the progress bar and one message; logs go to the UI.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}
UI_ADDRESS = "ui-address"


def prefect_settings(layout: Layout) -> dict[str, str]:
    """Whatever the user has set stands. Each study has a Prefect database of its own, so that none is migrated."""
    settings = _SETTINGS | {"PREFECT_HOME": str(layout.private / "prefect")}
    return {name: os.environ.get(name, value) for name, value in settings.items()}


def prepare_prefect(layout: Layout) -> None:
    """Use the server in PREFECT_API_URL, else that of a running `cotscope ui`, else a temporary one."""
    os.environ.update(prefect_settings(layout))
    noted = layout.private / UI_ADDRESS
    if address := os.environ.get("PREFECT_API_URL"):
        if not answers(address):
            raise UserError(
                f"no Prefect server answers at PREFECT_API_URL, {address}. Start it, or unset the variable."
            )
    elif noted.exists() and answers(served := noted.read_text(encoding="utf-8")):
        os.environ["PREFECT_API_URL"] = served


def answers(address: str) -> bool:
    try:
        with urlopen(f"{address.rstrip('/')}/health", timeout=5):
            return True
    except HTTPError as error:
        return error.code in (401, 403)
    except (OSError, ValueError):
        return False
