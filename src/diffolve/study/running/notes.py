"""What a study tells its user while it runs."""

import warnings
from collections.abc import Iterable


def note(text: str) -> None:
    """Give a warning, which the command line shows as a note."""
    warnings.warn(text, stacklevel=2)


def first_of(names: Iterable[str]) -> str:
    """Some names as, for example, `'sphere' and 3 more`."""
    first, *others = dict.fromkeys(names)
    return repr(first) + (f" and {len(others)} more" if others else "")
