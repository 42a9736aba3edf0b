"""The file: a zip archive of one JSON document and the bytes of its arrays."""

import contextlib
import json
import os
import reprlib
import stat
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from diffolve.errors import ConfigError
from diffolve.storage import disk, migrations

FORMAT = "diffolve checkpoint"
VERSION = 3
_DOCUMENT, _ARRAYS = "checkpoint.json", "arrays.bin"


@attrs.frozen
class Stored:
    path: Path
    document: dict[str, Any]
    arrays: bytes
    writer: str

    def refusal(self, reason: str) -> ConfigError:
        return _refusal(self.path, reason)

    def differs(self, what: str, then: object, now: object) -> ConfigError:
        return self.refusal(f"it is from {what} {reprlib.repr(then)}, not {reprlib.repr(now)}")

    @contextlib.contextmanager
    def refusing_surprises(self) -> Iterator[None]:
        """Turn a surprise in the file's content into a refusal."""
        try:
            yield
        except ConfigError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            raise self.refusal(f"its content does not fit ({error})") from error


def _refusal(path: Path, reason: str) -> ConfigError:
    return ConfigError(f"cannot resume from {path}: {reason}. The file is left as it is.")


def checked_path(path: object, what: str = "a checkpoint") -> Path:
    """Absolute, since an objective may change the working folder, and past any symbolic link."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in str(path):
        raise ConfigError(f"{what} needs the path of a file, got {reprlib.repr(path)}")
    return Path(os.path.realpath(os.path.expanduser(path)))


def read(path: Path) -> Stored:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise _refusal(path, "it is not a regular file")
        with zipfile.ZipFile(path) as archive:
            # Never compressed, so reading takes no more memory than the file is long.
            if any(member.compress_type for member in archive.infolist()):
                raise ValueError("compressed")
            document, arrays = json.loads(archive.read(_DOCUMENT)), archive.read(_ARRAYS)
            writer = archive.comment.decode()
        if document["format"] != FORMAT:
            raise ValueError("another format")
        version = document["version"]
        if version in range(1, VERSION):
            document = migrations.upgraded_document(document)
    except ConfigError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise ConfigError(f"cannot read the checkpoint {path}: {error.strerror}") from None
    except Exception as error:  # zipfile has a wide choice of exceptions for damaged input
        raise _refusal(path, "it is truncated, damaged or not a checkpoint") from error
    if version not in range(1, VERSION + 1):
        raise _refusal(
            path,
            f"it has format version {version}, and this diffolve reads up to {VERSION}; "
            "upgrade diffolve",
        )
    return Stored(path, document, arrays, writer)


def write(path: Path, document: dict[str, Any], arrays: Sequence[Any], writer: str = "") -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, allow_nan=False)
    with disk.replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.comment = writer.encode()
        archive.writestr(_DOCUMENT, text)
        with archive.open(_ARRAYS, "w", force_zip64=True) as member:
            for array in arrays:
                member.write(array)


def last_writer(path: Path) -> str | None:
    """The `writer` of the file, or None if there is no file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment.decode(errors="replace")
    except FileNotFoundError:
        return None
    except zipfile.BadZipFile:
        return "another program"
