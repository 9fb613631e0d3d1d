"""Renders the report as one HTML file with no scripts or links to fetch, so that it can be sent by email."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style

from wakewatch.report import phrases
from wakewatch.report.contents import Contents, Illustrations
from wakewatch.report.maps import overview, track_map
from wakewatch.report.pictures import STYLE
from wakewatch.report.plots import feed_plot, motion_plot

MOST_LISTED = 200  # after the top alerts. The other formats hold them all


def as_page(contents: Contents, illustrations: Illustrations) -> str:
    time_zone, coverage = contents.time_zone, contents.coverage
    top, zones = illustrations.top_alerts, illustrations.zones
    with style.context(STYLE, after_reset=True):
        top_alerts = [(a, track_map(a, zones, time_zone), motion_plot(a, time_zone)) for a in top]
        chart = overview(contents.alerts, illustrations) if coverage.hours or contents.alerts else None
        feed = feed_plot(contents) if coverage.hours else None
    shown = {top_alert.alert.alert_id for top_alert in top}
    rest = sorted((a for a in contents.alerts if a.alert_id not in shown), key=lambda a: not a.is_active)
    templates = Environment(
        loader=PackageLoader("wakewatch.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["thousands"] = "{:,.0f}".format
    templates.globals.update(phrases=phrases, span=partial(phrases.span, time_zone=time_zone))
    return templates.get_template("report.html").render(
        **vars(contents),
        statuses=Counter(alert.status for alert in contents.alerts),
        kinds=Counter(alert.kind for alert in contents.alerts).most_common(),
        overview=chart,
        feed=feed,
        top_alerts=top_alerts,
        rest=rest[:MOST_LISTED],
        unlisted=len(rest[MOST_LISTED:]),
        now=datetime.now(UTC),
    )
