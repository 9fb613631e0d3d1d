"""The report as one HTML file, with no script and nothing to fetch."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import style

from wakewatch.report import phrases
from wakewatch.report.contents import Contents, Scenery
from wakewatch.report.maps import overview, track_map
from wakewatch.report.pictures import STYLE
from wakewatch.report.plots import feed_plot, motion_plot

MOST_LISTED = 200  # after the top alerts. The other formats hold them all


def as_page(contents: Contents, scenery: Scenery) -> str:
    time_zone, coverage = contents.time_zone, contents.coverage
    with style.context(STYLE, after_reset=True):
        exhibits = [
            (exhibit, track_map(exhibit, scenery.zones, time_zone), motion_plot(exhibit, time_zone))
            for exhibit in scenery.exhibits
        ]
        chart = overview(contents.alerts, scenery) if coverage.hours or contents.alerts else None
        feed = feed_plot(contents) if coverage.hours else None
    shown = {exhibit.alert.alert_id for exhibit in scenery.exhibits}
    rest = sorted((a for a in contents.alerts if a.alert_id not in shown), key=lambda a: not a.stands)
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
        exhibits=exhibits,
        rest=rest[:MOST_LISTED],
        unlisted=len(rest[MOST_LISTED:]),
        now=datetime.now(UTC),
    )
