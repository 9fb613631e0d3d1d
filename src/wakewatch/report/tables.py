"""Tables as Markdown, which reads well in a terminal too."""

import pandas as pd
from tabulate import tabulate


def markdown(title: str, rows: pd.DataFrame) -> str:
    return f"## {title}\n\n{tabulate(rows, 'keys', 'github', floatfmt='.3f', showindex=False)}\n"
