import json

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely

from wakewatch.errors import WakewatchError
from wakewatch.ingest.zones import ZoneOptions, read_zones
from wakewatch.models.ais.zones import ZoneKind

SQUARE = shapely.box(9, 55, 9.5, 55.5)


def geojson(tmp_path, *properties, shape=SQUARE):
    features = [{"type": "Feature", "properties": p, "geometry": shape.__geo_interface__} for p in properties]
    path = tmp_path / "zones.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8-sig")
    return path


def write(path, shape, crs, **options):
    projected = shapely.transform(
        shape, pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform, interleaved=False
    )
    fields = {"NAME": "舟山 Bank", "Kind": "Speed limit", "speed_limi": 8.0, "season": "11-01/02-28"}
    columns = [np.array([value], object if isinstance(value, str) else float) for value in fields.values()]
    pyogrio.raw.write(
        path,
        np.array([projected.wkb], object),
        columns,
        list(fields),
        geometry_type="Polygon",
        crs=f"EPSG:{crs}",
        **options,
    )
    return path


@pytest.mark.parametrize(
    ("name", "crs"), [("z.geojson", 4326), ("z.gpkg", 25832), ("z.shp", 3035), ("z.gpkg", 4258)]
)
def test_each_format_and_system_gives_the_same_zone(tmp_path, name, crs):
    (zone,) = read_zones(write(tmp_path / name, SQUARE, crs), ZoneOptions())

    assert (zone.name, zone.kind, zone.speed_limit_kn) == ("舟山 Bank", ZoneKind.SPEED_LIMIT, 8)
    assert (zone.first_day, zone.last_day) == (1101, 228)
    assert zone.area.bounds == pytest.approx(SQUARE.bounds, abs=1e-3)


@pytest.mark.parametrize(("east", "crs"), [(181, 4326), (-179, 4326), (-179, 3832)])
def test_a_zone_over_the_date_line_is_split(tmp_path, east, crs):
    shape = shapely.Polygon([(179, -17), (east, -17), (east, -16), (179, -16)])

    (zone,) = read_zones(write(tmp_path / "z.gpkg", shape, crs), ZoneOptions())

    assert shapely.contains_xy(zone.area, [179.5, -179.5, 0], -16.5).tolist() == [True, True, False]


def test_options_stand_in_for_fields_and_parts_of_one_name_are_joined(tmp_path):
    path = geojson(tmp_path, {"Navn": "Sund"}, {"Navn": "Sund"}, {"Navn": None})

    zones = read_zones(path, ZoneOptions(ZoneKind.CLOSURE, season="5-1 to 8-16", name_field="navn"))

    assert [(z.name, z.first_day, z.last_day) for z in zones] == [("Sund", 501, 816), ("zones 3", 501, 816)]


@pytest.mark.parametrize(
    ("properties", "shape", "message"),
    [
        ({}, SQUARE, "--kind"),
        ({"kind": "speed_limit"}, SQUARE, "--speed-limit"),
        ({"kind": "port", "speed_limit": "10 km/h"}, SQUARE, "in knots"),
        ({"kind": "closure", "season": "31-01/28-02"}, SQUARE, "month and day"),
        ({"kind": "port"}, shapely.Point(9, 55), "not a polygon"),
        ({"kind": "port"}, shapely.box(500_000, 6e6, 510_000, 6.1e6), "--crs"),
    ],
)
def test_a_zone_that_cannot_be_understood_is_refused(tmp_path, properties, shape, message):
    with pytest.raises(WakewatchError, match=message):
        read_zones(geojson(tmp_path, properties, shape=shape), ZoneOptions())


def test_a_file_that_lacks_something_names_the_option(tmp_path):
    write(tmp_path / "z.shp", SQUARE, 25832).with_suffix(".prj").unlink()
    for layer in "ab":
        write(tmp_path / "z.gpkg", SQUARE, 4326, layer=layer)
    (tmp_path / "z.json").write_text("{ cut short")
    (tmp_path / "z.csv").write_text("name,kind")

    for name, message in {
        "z.shp": "--crs",
        "z.gpkg": "--layer: a, b",
        "z.json": "Cannot read",
        "z.csv": "not GeoJSON",
        "no": "No such",
    }.items():
        with pytest.raises(WakewatchError, match=message):
            read_zones(tmp_path / name, ZoneOptions())
    assert read_zones(tmp_path / "z.shp", ZoneOptions(crs="EPSG:25832"))[0].area.contains(
        shapely.Point(9.2, 55.2)
    )
