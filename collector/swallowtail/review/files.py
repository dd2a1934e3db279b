"""The review's files: its pages, and its memory of earlier reports."""

from pathlib import Path

import msgspec

from swallowtail.audit import saving
from swallowtail.errors import UsageError
from swallowtail.review.memory import Memory


def read_memory(path: Path) -> Memory:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Memory)
    except FileNotFoundError:  # domain: info - this is the first report, and it says so
        return Memory(version=1)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}. Give --memory a file to read.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UsageError(
            f"{path} is not a memory of reports ({error}). Delete it to start afresh, or give "
            "--memory another file."
        ) from None


def write(path: Path, content: bytes) -> None:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise UsageError(f"{path} is not a regular file. Leave out --output to use a pipe.")
    if not saving.create(path, content):
        saving.replace(path, content)
