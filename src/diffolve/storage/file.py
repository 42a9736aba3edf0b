"""A checkpoint's file: a zip archive of one JSON document and the bytes of its arrays."""

import contextlib
import json
import os
import reprlib
import stat
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import attrs

from diffolve.errors import ConfigError
from diffolve.storage import disk, migrations
from diffolve.storage.schema import Document

FORMAT = "diffolve checkpoint"
VERSION = 3
_DOCUMENT, _ARRAYS = "checkpoint.json", "arrays.bin"


@attrs.frozen
class Stored:
    """A checkpoint that has been read, with its document in today's format."""

    path: Path
    document: Document
    arrays: bytes
    writer: str
    """The name of the run that wrote the file."""
    journal: bytes = b""
    """The text of the journal that follows the archive, if there is one."""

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
    """The user's path past any symbolic link, and absolute, as an objective may change folder."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in str(path):
        raise ConfigError(f"{what} needs the path of a file, got {reprlib.repr(path)}")
    return Path(os.path.realpath(os.path.expanduser(path)))


def read(path: Path) -> Stored:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise _refusal(path, "it is not a regular file")
        with open(path, "rb") as stream, zipfile.ZipFile(stream) as archive:
            # Never compressed, so reading takes no more memory than the file is long.
            if any(member.compress_type for member in archive.infolist()):
                raise ValueError("compressed")
            document, arrays = json.loads(archive.read(_DOCUMENT)), archive.read(_ARRAYS)
            writer = archive.comment.decode()
            steps = _after_comment(stream, archive.comment)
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
    return Stored(path, document, arrays, writer, steps)


def _after_comment(stream: BinaryIO, comment: bytes) -> bytes:
    """What follows the archive, which ends in its comment. Without a comment, nothing does."""
    stream.seek(max(stream.seek(0, os.SEEK_END) - (1 << 16), 0))
    return stream.read().rpartition(comment)[2] if comment else b""


def write(
    path: Path, document: Document, arrays: Sequence[Any], writer: str = "", journal: bytes = b""
) -> None:
    """Replace the file in one step. `writer` names the run, and `journal` follows the archive."""
    text = json.dumps({"format": FORMAT, **document}, allow_nan=False)
    with disk.replacing(path) as stream:
        with zipfile.ZipFile(stream, "w") as archive:
            archive.comment = writer.encode()
            archive.writestr(_DOCUMENT, text)
            with archive.open(_ARRAYS, "w", force_zip64=True) as member:
                for array in arrays:
                    member.write(array)
        stream.write(journal)


def last_writer(path: Path) -> str | None:
    """The `writer` of the file, or None if there is no file."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment.decode(errors="replace")
    except FileNotFoundError:
        return None
    except zipfile.BadZipFile:
        return "another program"
