"""The provisioned dashboard's queries, run as Grafana's login would run them."""

import json
import re
from pathlib import Path

import yaml
from outcomes import sql_tool

from wakewatch.store.roles import READER, ensure_roles
from wakewatch.store.session import connect

GRAFANA = Path(__file__).parents[2] / "grafana"
PANELS = json.loads((GRAFANA / "dashboards/wakewatch.json").read_text())["panels"]
FROM, TO = "'2024-06-01T00:00:00Z'", "'2024-06-02T00:00:00Z'"

# The second alert and the second hour are outside the dashboard's range.
BOOKS = """
INSERT INTO wakewatch.progress VALUES ('anomaly', '2024-06-01Z', now() - interval '5 hours');
INSERT INTO wakewatch.models (detector, format, is_current, data_since, data_until, metrics)
VALUES ('anomaly', 1, true, now(), now(), '{"macro_f1": 0.75}');
INSERT INTO wakewatch.vessels VALUES (7, 'TERN', NULL, NULL, 52, 'tug');
INSERT INTO wakewatch.alerts (detector, mmsi, kind, started_at, ended_at, key_at, score, geom, reason)
SELECT 'anomaly', 7, 'speed', at, at, at, 0.9, ST_Point(122, 30, 4326), 'Why.'
FROM unnest('{2024-06-01 10:20Z, 2024-06-03Z}'::timestamptz[]) AS at;
INSERT INTO wakewatch.watched_hours
VALUES ('2024-06-01 10:00Z', 1, NULL, '{7}', 60), ('2024-06-03Z', 1, NULL, '{7}', 60);
"""


def expanded(sql):
    sql = re.sub(r"\$__timeFilter\((\w+)\)", rf"\1 BETWEEN {FROM} AND {TO}", sql)
    return sql.replace("$__timeFrom()", FROM).replace("$__timeTo()", TO)


def test_each_panels_query_answers_a_reader(settings):
    answers = {}
    with connect(settings) as connection:
        ensure_roles(connection)
    with sql_tool(settings) as connection:
        connection.execute(BOOKS)
        connection.execute(f"SET ROLE {READER}")
        for panel in PANELS:
            (target,) = panel["targets"]
            cursor = connection.execute(expanded(target["rawSql"]))
            (answers[panel["title"]],) = cursor.fetchall()
            assert (cursor.description[0].name == "time") == (target["format"] == "time_series")

    assert answers["Health"] == ("stale feed, no scoring",)
    assert round(answers["Hours since the last report scored"][0]) == 5
    assert answers["Alerts awaiting review"] == (1,)
    assert answers["Open alerts, by rank"][2:5] == ("speed", "TERN", "7")
    assert answers["Open and confirmed alerts"][:2] == (30, 122)
    assert answers["Alerts an hour, by kind"][1:] == ("speed", 1)
    assert answers["Reports an hour"][1] == 60
    assert answers["Vessels, by risk, at any time"][:5] == (1, "TERN", "7", "tug", 2)
    assert answers["Confirmation rate, by kind and model"] == ("speed", None, 2, 0, 0, None)
    assert answers["Models"][4] == 0.75


def test_every_panel_uses_the_provisioned_data_source():
    (source,) = yaml.safe_load((GRAFANA / "provisioning/datasources/wakewatch.yaml").read_text())[
        "datasources"
    ]

    assert [panel["datasource"] for panel in PANELS] == [{"type": source["type"], "uid": source["uid"]}] * 10
