"""Reading TOML files as people save them."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from diffolve import limits
from diffolve.config.names import canonical
from diffolve.config.references import anchored
from diffolve.errors import ConfigError


def is_toml(value: object) -> bool:
    """Whether this value is the path of a TOML file, rather than the name of a preset."""
    if isinstance(value, str):
        return value.strip().lower().endswith(".toml")
    return isinstance(value, os.PathLike)


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The file's tables, with each `file.py:name` in them made relative to the file."""
    import tomllib

    try:
        with open(path, "rb") as file:
            data = file.read(limits.MAX_FILE_BYTES + 1)
        if len(data) > limits.MAX_FILE_BYTES:
            raise ValueError(f"larger than the limit of {limits.MAX_FILE_BYTES:,} bytes")
        text = data.decode("utf-8-sig")
        return dict(anchor_references(tomllib.loads(text), Path(path).parent))
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        # Escaped, because the culprit may be a no-break space or a typographic quote.
        place = re.search(r"at line (\d+)", str(error))
        quoted = (
            ": " + ascii(text.split("\n")[int(place[1]) - 1].strip("\r")[:200]) if place else ""
        )
        raise ConfigError(f"{path}: {error}{quoted}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}") from None


def anchor_references(value: Any, folder: Path) -> Any:
    return map_references(value, lambda reference: anchored(reference, folder))


def map_references(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a file's tables, with `change` applied to each text that may be a reference."""
    if isinstance(value, Mapping):
        return {
            key: item if _is_user_data(key, item) else map_references(item, change)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [map_references(item, change) for item in value]
    if isinstance(value, str) and value.strip().rpartition(":")[2].replace(".", "").isidentifier():
        return change(value)
    return value


def _is_user_data(key: str, value: object) -> bool:
    """Whether this is a list or table whose text must reach the objective unchanged."""
    return canonical(key) in ("args", "bounds", "x0") and not isinstance(value, str)
