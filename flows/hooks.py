"""The state hook of every flow, which tells people how a run ended."""

from typing import Any

from prefect import Flow
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.objects import FlowRun, State

from wakewatch.config.settings import current_settings
from wakewatch.monitoring.notices import notify
from wakewatch.monitoring.runs import UNRECORDED, describe


def announce(flow: Flow[..., Any], run: FlowRun, state: State) -> None:
    """Sends the notices that are due, and leaves the run's summary in Prefect's UI."""
    message = describe(result := state.result(raise_on_failure=False))
    unrecorded = UNRECORDED in getattr(result, "__notes__", ())  # health tells of any other failure
    notify(current_settings(), f"The {flow.name} run failed: {message}" if unrecorded else None)
    # Indented, so that Markdown leaves a ship's name as text.
    lines = [f"    {line}" for line in message.splitlines()]
    create_markdown_artifact("\n".join([f"# {flow.name}", "", *lines]), key=flow.name)
