"""Writes files that belong to the user, so that a failure never costs them what was there."""

import shutil
import tempfile
from pathlib import Path

from swallowtail.errors import SwallowtailError


def create(path: Path, content: bytes) -> bool:
    """False, with nothing written, when the file already exists."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:  # domain: info - the caller is told that the file was kept
        if isinstance(error, FileExistsError) and path.exists():
            return False
        raise _unwritable(path, error) from None
    return True


def replace(path: Path, content: bytes) -> None:
    """All at once, through any link, and keeping the file's permissions."""
    target = path.resolve()
    try:
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(content)
            shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> SwallowtailError:
    return SwallowtailError(
        f"{path}: cannot be written: {error.strerror}. Check its folder's permissions and space."
    )
