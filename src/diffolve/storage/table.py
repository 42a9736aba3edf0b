"""Reads a CSV file."""

import contextlib
import csv
from collections.abc import Iterator


@contextlib.contextmanager
def long_cells() -> Iterator[None]:
    """An output can be a long array, and the csv module's limit is one for the whole process."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(limit)
