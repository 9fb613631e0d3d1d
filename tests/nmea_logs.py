"""NMEA sentences for tests, packed by the bit tables of ITU-R M.1371 and not by pyais."""

from functools import reduce
from operator import xor


def summed(body):
    return f"{body}*{reduce(xor, body.encode()):02X}"


def payload(length, *fields):
    """Each field is its first bit, its width, and a number or text."""
    bits = ["0"] * (length + -length % 6)
    for start, width, value in fields:
        if isinstance(value, str):
            value = int("".join(f"{ord(each) % 64:06b}" for each in value.ljust(width // 6, "@")), 2)
        bits[start : start + width] = f"{value % 2**width:0{width}b}"
    sixes = (int("".join(bits[start : start + 6]), 2) for start in range(0, len(bits), 6))
    return "".join(chr(six + (48 if six < 40 else 56)) for six in sixes)


def sentence(data, count=1, number=1, sequence="", talker="AI"):
    return "!" + summed(f"{talker}VDM,{count},{number},{sequence},A,{data},0")


def tagged(epoch, line):
    return f"\\{summed(f's:quay,c:{epoch}')}\\{line}"


def position(mmsi=219000001, lon=11.5, lat=-55.25, tenths_kn=125):
    place = (61, 28, round(lon * 600_000)), (89, 27, round(lat * 600_000))
    return payload(168, (0, 6, 1), (8, 30, mmsi), (50, 10, tenths_kn), *place, (116, 12, 905), (128, 9, 511))


def static(mmsi=219000001, ship_type=38, name="SEA LARK"):
    """Message 5, in two sentences."""
    fields = (40, 30, 9043897), (70, 42, "OXY1"), (112, 120, name), (232, 8, ship_type)
    data = payload(424, (0, 6, 5), (8, 30, mmsi), *fields)
    return sentence(data[:30], 2, 1, 7), sentence(data[30:], 2, 2, 7)
