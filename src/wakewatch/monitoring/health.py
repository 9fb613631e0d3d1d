"""Reads `reporting.health`, and puts it in words."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection

from wakewatch.console import printable
from wakewatch.store.late_reports import describe_late_reports
from wakewatch.store.problems import Problem
from wakewatch.store.session import run
from wakewatch.wording import duration

# What to do about each problem that the view finds. Those that runs record come with their own words.
ADVICE = {
    "no model": "There is no anomaly model. Run `wakewatch train`.",
    "old model": "A model is old, so retraining has stopped or keeps being refused. See `wakewatch models`.",
    "stale feed": "No new reports have been scored. See whether the feed runs, with `wakewatch check`.",
    "no scoring": "Scoring has not completed lately. See whether `wakewatch up` or the worker runs.",
    "backlog": "Hours that are due are not being scored, or too slowly. Run `wakewatch score`.",
    "failed run": "The latest run of a flow failed or crashed.",
    "late reports": "Some hours were scored without a large part of their reports. ",
    "too many alerts": "Alerts are far over budget. Look for a faulty receiver, or run `wakewatch train`.",
}
MINOR_TOPICS = {Problem.LOW_DISK: "Disk", Problem.THIN_FEED: "Small areas"}


@dataclass(frozen=True)
class Health:
    facts: dict[str, str]
    problems: dict[str, str]  # by name

    def __str__(self) -> str:
        lines = [f"{topic + ':':<17}{text}" for topic, text in self.facts.items()]
        return "\n".join([*lines, "", *([f"Problem: {p}" for p in self.problems.values()] or ["Healthy."])])


def read_health(connection: Connection) -> Health:
    h = run(connection, "health.view").one()
    problems = {name: ADVICE[name] for name in (h.problems or "").split(", ") if name in ADVICE}
    if problems.pop("failed run", None):
        for flow, started_at, status, message in run(connection, "health.failed_flows"):
            said = f": {message}" if message else "."
            problems[f"failed {flow}"] = f"The {flow} run of {started_at:%Y-%m-%d %H:%M} UTC {status}{said}"
    facts = {
        "Newest report": _age(h.newest_report_at) + " (as of the last scoring)" * bool(h.newest_report_at),
        "Newest verdict": _age(h.newest_verdict_at),
        "Last scoring": _age(h.last_scored_at),
        "Anomaly model": _age(h.anomaly_model_at),
        "Imitation model": _age(h.imitation_model_at),
        "Backlog": f"{h.backlog_hours:,} hours of reports",
        "Failed runs": f"{h.failed_runs} in the last 24 h",
    }
    if h.feed_share is not None:
        facts["Feed"] = f"{h.feed_share:.0%} of the usual reports an hour"
    if h.judged_share is not None:
        facts["Vessels judged"] = f"{h.judged_share:.0%} of those under way in the last day of reports"
    if h.alert_rate is not None:
        facts["Alert rate"] = (
            f"{h.alert_rate:.1f} per 1,000 hours under way; the budget is {h.alert_budget:g}"
        )
    if (late := describe_late_reports(connection)) and "late reports" in problems:
        problems["late reports"] += late
    elif late:
        facts["Too late"] = late
    for problem, subject, detail, is_fault in run(connection, "health.problems"):
        if is_fault:
            problems[f"{problem}: {subject}"] = printable(detail)
        else:
            topic = MINOR_TOPICS[problem]
            facts[topic] = f"{facts.get(topic, '')} {printable(detail)}".strip()
    if Problem.THIN_FEED in (h.problems or ""):
        facts["Thin feed"] = "if it is meant to stay so, run `wakewatch status --accept-traffic`"
    return Health(facts, problems)


def _age(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC, {duration(datetime.now(UTC) - time)} ago" if time else "none"
