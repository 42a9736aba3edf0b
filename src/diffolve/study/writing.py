"""The folder that a study or a tuning writes into."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from diffolve.errors import ConfigError


@contextlib.contextmanager
def folder_or_temporary(out: str | os.PathLike[str] | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() if out is None else contextlib.nullcontext(out) as folder:
        yield Path(folder)


def refuse_existing(paths: list[Path]) -> None:
    for path in paths:
        if path.exists():
            raise ConfigError(f"the report would overwrite {path}; move it, or use another folder")


def write(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None
