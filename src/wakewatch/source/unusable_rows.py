"""The source's rows that cannot be used, by reason, and the words in which the user is told of them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LeftOut:
    no_mmsi: int
    no_position: int
    repeated_time: int  # the clocks went back, so the local time could mean either of two moments
    skipped_time: int  # the clocks went forward, so the local time does not exist

    def __str__(self) -> str:
        """Empty if there are none."""
        reasons = {
            "no usable MMSI": self.no_mmsi,
            "no usable position": self.no_position,
            "a local time that a clock change repeats": self.repeated_time,
            "a local time that a clock change skips": self.skipped_time,
        }
        said = ", ".join(f"{rows:,} with {reason}" for reason, rows in reasons.items() if rows)
        return said and f"Rows of the source were left out: {said}."
