"""Typed descriptions of tables, to build statements on. The migrations create the tables themselves."""

from geoalchemy2 import Geometry
from sqlalchemy import Boolean, Column, Date, DateTime, Double, Identity, Integer, MetaData, Table, Text, func

WGS84 = 4326

alerts = Table(
    "alerts",
    MetaData(schema="wakewatch"),
    Column("alert_id", Integer, Identity(always=True), primary_key=True),
    Column("detector", Text, nullable=False),
    Column("mmsi", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False, server_default="open"),
    Column("started_at", DateTime(timezone=True), nullable=False),
    Column("ended_at", DateTime(timezone=True), nullable=False),
    Column("key_at", DateTime(timezone=True), nullable=False),
    Column("score", Double, nullable=False),
    Column("geom", Geometry("POINT", WGS84, spatial_index=False, nullable=False), nullable=False),
    Column("reason", Text, nullable=False),
    Column("raised_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    Column("model_version", Integer),
    Column("zone", Text),
    Column("rule_zone", Text),
    Column("in_closure", Boolean, nullable=False, server_default="false"),
    Column("outdated", Boolean, nullable=False, server_default="true"),
    Column("day", Date),
    Column("magnitude", Double, nullable=False, server_default="0"),
    Column("follows_alert_id", Integer),
)
