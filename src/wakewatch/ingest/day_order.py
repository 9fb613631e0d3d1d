"""Finds from a table's own dates whether they put the day or the month first, so that it is never guessed."""

import pickle
from collections.abc import Iterator
from tempfile import TemporaryFile

import pyarrow as pa
import pyarrow.compute as pc

from wakewatch.errors import WakewatchError
from wakewatch.ingest.cells import is_text, words
from wakewatch.ingest.options import DateOrder
from wakewatch.ingest.times import parse_date

# A date with dots, such as 01.02.2024, always has the day first.
_DAY_AND_MONTH = r"^(?P<date>\d\d?[-/ ]\d\d?[-/. ]\d{4})"
_SAY_WHICH = "Say which with --date-order day-first or --date-order month-first."


def with_day_order(
    blocks: Iterator[pa.Table], given: DateOrder | None, of_provider: DateOrder | None
) -> Iterator[tuple[pa.Table, DateOrder | None]]:
    """Each block with its order. An ambiguous block waits on disk for a date like 13/02, which decides."""
    if given and not of_provider:
        yield from ((block, given) for block in blocks)
        return
    proofs: dict[DateOrder, str] = {}
    ambiguous, waiting = None, 0
    with TemporaryFile() as spill:
        for block in blocks:
            for date in _dates_in(block):
                readings = {order: day for order in DateOrder if (day := parse_date(date, order))}
                if len(readings) == 1:
                    proofs.setdefault(next(iter(readings)), date)
                elif len(set(readings.values())) == 2:
                    ambiguous = ambiguous or date
            if ambiguous and not proofs and not of_provider:
                pickle.dump(block, spill)
                waiting += 1
                continue
            order = _choose(proofs, given, of_provider) if ambiguous else None
            spill.seek(0)
            yield from ((pickle.load(spill), order) for _ in range(waiting))
            waiting = 0
            yield block, order
    if waiting:
        raise WakewatchError(f"the date {ambiguous!r} could have the day or the month first. {_SAY_WHICH}")


def _choose(
    proofs: dict[DateOrder, str], given: DateOrder | None, of_provider: DateOrder | None
) -> DateOrder | None:
    """The provider's order holds unless a date disproves it."""
    dates = " and ".join(map(repr, proofs.values()))
    if len(proofs) > 1 and not given:
        raise WakewatchError(f"it has dates in both orders, such as {dates}. {_SAY_WHICH}")
    if proofs and of_provider and of_provider not in proofs and not given:
        raise WakewatchError(f"the date {dates} is not {of_provider}, as its provider's are. {_SAY_WHICH}")
    return given if len(proofs) > 1 else next(iter(proofs), of_provider)


def _dates_in(block: pa.Table) -> Iterator[str]:
    for field in {"time", "date"}.intersection(block.column_names):
        if is_text(block[field]):
            starts = words(pc.unique(pc.utf8_slice_codeunits(block[field], 0, len("   31/01/2024"))))
            yield from pc.unique(pc.extract_regex(starts, _DAY_AND_MONTH).drop_null().field(0)).to_pylist()
