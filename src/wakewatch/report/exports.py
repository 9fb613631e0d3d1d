"""Writes a period's alerts as an Excel workbook for spreadsheets, or as GeoJSON for a GIS."""

import json
from collections.abc import Mapping
from dataclasses import fields
from datetime import datetime
from io import BytesIO

from xlsxwriter import Workbook  # type: ignore[import-untyped]

from wakewatch.report.contents import Alert, Contents

COLUMNS = [field.name for field in fields(Alert)]
WIDTHS = {"name": 26, "zone": 20, "reason": 90, "note": 40}


def as_workbook(contents: Contents) -> bytes:
    """A spreadsheet's times have no zone, so the second sheet names it.

    pandas' `to_excel` is not used, because it would write a vessel's name such as `{=1+1}` as a formula.
    """
    with Workbook(file := BytesIO(), {"in_memory": True}) as book:
        bold, clock = book.add_format({"bold": True}), book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
        sheet = book.add_worksheet("Alerts")
        sheet.write_row(0, 0, COLUMNS, bold)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(contents.alerts), len(COLUMNS) - 1)
        for column, name in enumerate(COLUMNS):
            sheet.set_column(column, column, WIDTHS.get(name, 16))
            for row, alert in enumerate(contents.alerts, 1):
                value = getattr(alert, name)
                if isinstance(value, str):
                    # XlsxWriter takes a text that ends so for its own markup.
                    sheet.write_string(row, column, value + " " * value.endswith("</r>"))
                elif isinstance(value, datetime):
                    local = value.astimezone(contents.time_zone).replace(tzinfo=None)
                    sheet.write_datetime(row, column, local, clock)
                elif value is not None:
                    sheet.write_number(row, column, value)
        about = book.add_worksheet("About")
        for row, line in enumerate(_about(contents)):
            about.write_string(row, 0, line)
    return file.getvalue()


def as_geojson(contents: Contents, tracks: Mapping[int, object]) -> bytes:
    """A feature for each alert: its track, or its point if it has none."""
    features = [
        {
            "type": "Feature",
            "id": alert.alert_id,
            "properties": vars(alert),
            "geometry": tracks.get(alert.alert_id)
            or {"type": "Point", "coordinates": [alert.longitude, alert.latitude]},
        }
        for alert in contents.alerts
    ]
    return json.dumps(
        {"type": "FeatureCollection", "description": " ".join(_about(contents)), "features": features},
        ensure_ascii=False,
        default=lambda time: time.astimezone(contents.time_zone).isoformat(),
    ).encode()


def _about(contents: Contents) -> list[str]:
    return [*contents.summary.splitlines(), *filter(None, [contents.remark])]
