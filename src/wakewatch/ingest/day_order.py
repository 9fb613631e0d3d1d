"""Settles, for a whole table, whether its dates put the day or the month first."""

import pickle
from collections.abc import Iterator
from tempfile import TemporaryFile

from wakewatch.errors import WakewatchError
from wakewatch.ingest.blocks import Block, Table
from wakewatch.ingest.options import DateOrder
from wakewatch.ingest.times import date_examples

_SAY_WHICH = "Say which with --date-order day-first or --date-order month-first."


def with_day_order(table: Table, given: DateOrder | None) -> Iterator[tuple[Block, DateOrder | None]]:
    """The blocks in order. One that is in doubt waits on disk until a later date, such as 13/02, settles it.

    A provider's own order holds unless the dates disprove it.
    """
    usual = table.header.layout.date_order
    if given and not usual:
        yield from ((block, given) for block in table.blocks)
        return
    seen: dict[DateOrder | None, str] = {}
    with TemporaryFile() as spill:
        waiting = 0
        for block in table.blocks:
            for field in {"time", "date"}.intersection(block.cells.column_names):
                seen = date_examples(block.cells[field].combine_chunks()) | seen
            proved = [order for order in DateOrder if order in seen]
            if None in seen and len(proved) > 1 and not given:
                raise WakewatchError(
                    f"it has dates in both orders, such as {seen[proved[0]]!r} and {seen[proved[1]]!r}, so "
                    f"{seen[None]!r} could be either. {_SAY_WHICH}"
                )
            if None in seen and not proved and not usual:
                pickle.dump(block, spill)
                waiting += 1
                continue
            if usual and None in seen and proved and usual not in proved and not given:
                raise WakewatchError(
                    f"the date {seen[proved[0]]!r} is not {usual}, as its provider's are. {_SAY_WHICH}"
                )
            order = None if None not in seen else given if len(proved) > 1 else next(iter(proved), usual)
            spill.seek(0)
            for _ in range(waiting):
                yield pickle.load(spill), order
            waiting = 0
            yield block, order
        if waiting:
            raise WakewatchError(
                f"the date {seen[None]!r} could have the day or the month first. {_SAY_WHICH}"
            )
