"""Lists the headers, units and conventions of each provider's files. headers.py matches a file to them.

Headers are in lower case, without spaces or punctuation. Those after a `|` are less specific, and count only
if the file has none of those before it.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from wakewatch.ingest.options import DateOrder

HEADERS = {
    "mmsi": "mmsi mmsinumber mmsino mmsinr shipmmsi vesselmmsi sourcemmsi mmsi号 mmsi码 mmsi号码"
    " 船舶mmsi 九位码 水上移动业务标识码 海上移动业务识别码 | userid ssvid",
    "time": "positiontime positiontimestamp postime reporttime dtpos 定位时间 报告时间 报位时间 位置时间"
    " | timestamp datetime datetimestamp ts msgtime messagetime unixtime unixtimestamp 时间戳 日期时间"
    " | time epoch 时间 | t receivedat receivetime receivedtime updatetime"
    " 接收时间 更新时间 采集时间 记录时间",
    "date": "date 日期",
    "longitude": "longitude lon long lng 经度 船舶经度",
    "latitude": "latitude lat 纬度 船舶纬度",
    "sog": "sog speedoverground 对地航速 对地速度 | speed 航速 船速 速度",
    "cog": "cog courseoverground 对地航向 航迹向 | course 航向",
    "heading": "trueheading 真艏向 真船首向 | heading hdg 船首向 船艏向 艏向 首向",
    "ship_type": "shiptypecode vesseltypecode aisshiptype shipandcargotype 船舶类型代码"
    " | shiptype vesseltype typeofship 船舶类型 船舶种类 船型 船类型 | typename shiptypename | type 类型",
    "name": "vesselname shipname 船名 船舶名称 | 英文船名 | name 中文船名 名称",
    "call_sign": "callsign 呼号 船舶呼号",
    "imo": "imo imonumber imono imonr imonum imo号 imo编号",
}

_TENTHS = "x10 01 110 tenths"
_DEGREES: Mapping[float, str] = {
    1: "deg degree degrees 度",
    10: f"{_TENTHS} degx10 degreesx10 01deg 01度",
    100: "x100 001 001度",
}
_COORDINATES = {
    1: "deg degree degrees dd decimaldegrees wgs84 度",
    600_000: "x600000 110000min 110000分",
    1e6: "x1000000 x1e6 e6 microdegrees",
    1e7: "x1e7 e7",
}
# What may follow a field's header, by the number that turns it into degrees or knots.
UNITS: Mapping[str, Mapping[float, str]] = {
    "longitude": _COORDINATES | {1: f"{_COORDINATES[1]} e east"},
    "latitude": _COORDINATES | {1: f"{_COORDINATES[1]} n north"},
    "sog": {
        1: "kn kt kts knot knots 节 海里小时",
        10: f"{_TENTHS} knotsx10 knx10 ktsx10 01kn 01knots 110kn 110knot 110knots 01节",
        1.852: "kmh kph kmph 公里小时 千米小时",
        1852 / 3600: "ms mps 米秒",
    },
    "cog": _DEGREES,
    "heading": _DEGREES,
    "time": {1: "s ms sec seconds epoch unix local localtime"},
}
# A file with one of these has positions that were not understood. It is not a list of ship types.
POSITION_HINTS = r"^([xy]|pos|position|location|wkt|point)$|^geom|^l(at|on|ng)|coord|easting|northing|经|纬"


@dataclass(frozen=True)
class Layout:
    name: str
    # A header row with all of these is this provider's.
    required_headers: Set[str] = frozenset()
    headers: Mapping[str, str] = field(default_factory=lambda: HEADERS)
    # Whether times are known to be in UTC, and values in degrees and knots.
    standard_units: bool = True
    date_order: DateOrder | None = None
    # Added to a negative course, where the provider read the 12-bit field as signed.
    negative_course_offset_deg: float = 0.0
    types_as_words: bool = True
    # Written in place of a name or call sign.
    placeholder: str | None = "Unknown"
    # The values of the field `station` that are ships.
    ship_stations: str | None = None


NMEA = Layout("NMEA", placeholder=None)
COMMON = Layout("Common", standard_units=False)
# The first layout whose required headers are all present is used.
LAYOUTS = (
    Layout(
        "NOAA",
        {"basedatetime"},
        HEADERS | {"time": "basedatetime", "ship_type": "cargo", "registry_type": "vesseltype | shiptype"},
        negative_course_offset_deg=409.6,
        types_as_words=False,
        placeholder=None,
    ),
    Layout(
        "Danish",
        {"timestamp", "typeofmobile"},
        HEADERS | {"station": "typeofmobile"},
        date_order=DateOrder.DAY_FIRST,
        ship_stations=r"(?i)^class ?[ab]$",
    ),
    Layout("Kystverket", {"datetimeutc", "trueheading", "navstatus"}),
    COMMON,
)
