"""Progress and messages go to standard error, which leaves standard output to data."""

from rich.console import Console

console = Console(stderr=True, highlight=False)
