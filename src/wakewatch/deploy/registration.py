"""Registers the work pool, its queues, an automation for dead runs and the deployments with Prefect."""

import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed
from prefect.workers.process import ProcessWorker

from wakewatch.errors import WakewatchError

POOL = TAG = "wakewatch"
# In order of priority, with the runs that each may have at once. Scoring has a lock of its own, which
# unlike a slot ends with its process.
QUEUES = {"scoring": None, "background": 1}
# The limit bounds the memory that a pile of late runs takes, and leaves scoring two of its three places.
WORKER = ("prefect", "worker", "start", "--pool", POOL, "--type", "process", "--limit", "3")
AUTOMATION = "wakewatch: mark dead runs as crashed"
# Ten of the heartbeats in prefect.yaml, so that a restart of the server is not taken for a dead run.
SILENCE = timedelta(minutes=5)
# A run holds its slot from Pending on, before it has a heartbeat.
ALIVE_EVENTS = ("Pending", "Submitting", "Running", "heartbeat")
END_EVENTS = ("Completed", "Failed", "Cancelled", "Crashed", "TimedOut", "Paused", "Suspended", "Scheduled")


def register(prefect_file: Path, command: str | None = None) -> None:
    """May be repeated. A `command` replaces the one by which workers start a run."""
    try:
        with get_client(sync_client=True) as client:
            ensure_pool(client, command)
            watch_for_dead_runs(client)
    except httpx.HTTPError as error:
        reason = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else repr(error)
        raise WakewatchError(
            f"The Prefect server refused the work pool or the automation ({reason}). "
            "Check PREFECT_API_URL, and PREFECT_API_AUTH_STRING (USER:PASSWORD)."
        ) from None
    _deploy(prefect_file)


def ensure_pool(client: SyncPrefectClient, command: str | None = None) -> None:
    """Through the API, since Prefect's command for it consults an online registry."""
    job = ProcessWorker.get_default_base_job_template()
    if command:
        job["variables"]["properties"]["command"]["default"] = command
    try:
        if (kind := client.read_work_pool(POOL).type) != ProcessWorker.type:
            raise WakewatchError(f"The work pool {POOL} is of type {kind}, not process. Delete it first.")
        if command:
            client.update_work_pool(POOL, WorkPoolUpdate(base_job_template=job))
    except ObjectNotFound:
        client.create_work_pool(WorkPoolCreate(name=POOL, type=ProcessWorker.type, base_job_template=job))
    for priority, (name, limit) in enumerate(QUEUES.items(), 1):
        try:
            queue = client.read_work_queue_by_name(name, POOL)
        except ObjectNotFound:
            client.create_work_queue(name, concurrency_limit=limit, priority=priority, work_pool_name=POOL)
        else:
            client.update_work_queue(queue.id, concurrency_limit=limit, priority=priority)


def watch_for_dead_runs(client: SyncPrefectClient, silence: timedelta = SILENCE) -> None:
    """Marking a run as crashed also frees its slot in its queue."""
    trigger = EventTrigger(
        match={"prefect.resource.id": "prefect.flow-run.*"},
        match_related={"prefect.resource.id": f"prefect.tag.{TAG}", "prefect.resource.role": "tag"},
        after={f"prefect.flow-run.{event}" for event in ALIVE_EVENTS},
        expect={f"prefect.flow-run.{event}" for event in ALIVE_EVENTS + END_EVENTS},
        for_each={"prefect.resource.id"},
        posture=Posture.Proactive,
        within=silence,
    )
    crash = ChangeFlowRunState(state=StateType.CRASHED, message="Its heartbeat stopped.")
    automation = AutomationCore(name=AUTOMATION, trigger=trigger, actions=[crash])
    if known := client.read_automations_by_name(AUTOMATION):
        client.update_automation(known[0].id, automation)
    else:
        client.create_automation(automation)


def crash_unfinished_runs() -> None:
    """For when the pool's only worker is known to be gone, with all its runs."""
    pool = WorkPoolFilter.model_validate({"name": {"any_": [POOL]}})
    started = [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]
    unfinished = FlowRunFilter.model_validate({"state": {"type": {"any_": started}}})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(work_pool_filter=pool, flow_run_filter=unfinished):
            client.set_flow_run_state(run.id, Crashed(message="Its worker stopped."), force=True)


def _deploy(prefect_file: Path) -> None:
    command = [sys.executable, "-P", "-m", "prefect", "--no-prompt", "deploy", "--all"]
    command += ["--prefect-file", str(prefect_file)]
    # A shell keeps PWD true, which a service manager does not.
    env = os.environ | {"PWD": str(Path.cwd()), "COLUMNS": "200"}
    done = subprocess.run(command, env=env, input="", capture_output=True, text=True)
    if done.returncode or "Skipping" in done.stdout:
        # What it printed since it began the last deployment, without the frames of a traceback.
        printed = done.stdout.rpartition("╯")[2].splitlines()
        raised = [line for line in done.stderr.splitlines() if not line.startswith((" ", "Traceback"))]
        lines = [line for line in printed + raised if line.strip()]
        raise WakewatchError("\n".join([f"Prefect cannot deploy {prefect_file}:", *lines]))
