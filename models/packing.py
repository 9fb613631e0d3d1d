"""Converts arrays to bytes and back for the database, in NumPy's own format, since pickles can run code."""

from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A model as named files.
Files = dict[str, bytes]


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    buffer = BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def unpack(content: bytes) -> dict[str, NDArray[Any]]:
    return dict(np.load(BytesIO(content), allow_pickle=False))
