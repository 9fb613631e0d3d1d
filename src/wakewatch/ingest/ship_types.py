"""Converts ship types, written as codes or as English or Chinese words, to AIS codes."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from wakewatch.ingest.cells import codes, words

LARGEST_TYPE_CODE = 9999
UNKNOWN_TYPE = 0

# The first pattern found decides, so "fishery patrol" and "fish carrier" come before "fishing".
_WORDS = (
    (0, r"unknown|undefined|unspecified|reserved|\bspare\b|not available|not applicable|未知|未定义"),
    (0, r"\b(beacon|mark|buoy|light|vts|aton|navigation aid|base station|aircraft)\b|航标|浮标|基站"),
    (90, r"\b(non|not) (fish|passenger|cargo)|非渔"),
    (55, r"patrol|law enforce|police|coast ?guard|customs|fisher\w* (protect|inspect)"),
    (55, r"执法|渔政|海警|海巡|巡逻"),
    (90, r"research|survey|training|fish (farm|factory|storage)|fish\w* support|aquaculture|科考|调查|养殖"),
    (70, r"fish (carrier|transport)|well ?boat|渔.*运|运鱼"),
    (37, r"(sport|recreational) ?fish|休闲"),
    (50, r"\bpilot|引航|引水|领航"),
    (51, r"\bsar\b|rescue|搜救|救助|救援"),
    (35, r"military|naval|\bnavy|warship|军"),
    (33, r"dredg|hopper|疏浚|挖泥"),
    (34, r"\bdiv(e|ing)\b|潜水"),
    (30, r"\bfishing|trawler|seiner|long ?liner|netter|jigger|渔|捕捞|拖网"),
    (32, r"towing.*(long|wide|large|exceeds)"),
    (31, r"towing|拖带|拖引"),
    (52, r"\btug|pusher|towboat|pushboat|拖轮|拖船|推轮"),
    (53, r"\btender\b|港口供应"),
    (54, r"pollution|防污|清污"),
    (58, r"medical|hospital|医疗|医院"),
    (90, r"supply|support|offshore|\bcrew\b|供应|工程|工作"),
    (60, r"passenger|ferry|cruise\b|\bro ?pax|客|渡|邮轮|游轮"),
    (80, r"tanker|\b(lng|lpg|gas|oil|obo|chemicals?) carrier|\b[uv]lcc\b|油|液化|化学品|液货"),
    (70, r"cargo|container|bulk|carrier|reefer|freighter|\bro ?ro\b|货|集装箱|滚装|冷藏|运输"),
    (40, r"\bhsc\b|high ?speed|hydrofoil|高速"),
    (20, r"\bwig\b|wing in gr|地效"),
    (36, r"sailing|sail ?boat|帆"),
    (37, r"pleasure|yacht|recreation|游艇|娱乐"),
    (59, r"not party to|non ?combatant"),
    (90, r"\bother|fire ?fight|utility|ice ?breaker|cable|work ?(boat|vessel)|local vessel|special"),
    (90, r"其他|其它"),
)
# As in "70 - Cargo" or "Tanker (84)".
_CODE_BESIDE_WORD = re.compile(r"^(\d\d) ?[-:(] ?[^\W\d]|[^\W\d] ?\((\d\d)\)$")
# The standard's own descriptions: "Cargo, Reserved for future use" is a cargo ship.
_QUALIFIER = re.compile(r"(?<=\w)\W+(reserved for future use|unspecified|unknown)$")


def type_codes(cells: pa.Array) -> pa.Array:
    """AIS codes as int16. Null for an empty cell, and 0 for whatever names no type."""
    distinct = cells.dictionary_encode()
    pairs = zip(words(distinct.dictionary).to_pylist(), codes(distinct.dictionary).to_pylist(), strict=True)
    return pc.take(pa.array([_code(word, number) for word, number in pairs], pa.int16()), distinct.indices)


def _code(word: str | None, number: float | None) -> int | None:
    if word is None:
        return None
    if number is not None:
        return int(number) if 0 <= number <= LARGEST_TYPE_CODE else UNKNOWN_TYPE
    if beside := _CODE_BESIDE_WORD.search(word):
        return int(beside[1] or beside[2])
    plain = re.sub(r"[\W_]+", " ", _QUALIFIER.sub("", word.casefold()))
    return next((code for code, pattern in _WORDS if re.search(pattern, plain)), UNKNOWN_TYPE)
