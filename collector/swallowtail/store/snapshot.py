"""Copies a store that is being written, for another process to open.

Between checkpoints DuckDB only appends to its log and fills unused blocks. So while checkpoints
are put off, the log up to any commit, with the main file as it is afterwards, is a whole store.
"""

import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from swallowtail.errors import StoreError
from swallowtail.store.database import Store
from swallowtail.store.files import logs_of

# In a process of its own, because closing the file in this one would drop DuckDB's POSIX lock.
# A checkpoint rewrites one of the three headers, so equal headers show that there was none.
_COPY = """
import os, shutil, sys
source, target, logged = sys.argv[1:]
os.nice(10)
def headers():
    with open(source, "rb") as file:
        return file.read(3 * 4096)
try:
    before = headers()
    if int(logged):
        shutil.copyfile(source + ".wal", target + ".wal")
        os.truncate(target + ".wal", int(logged))
    shutil.copyfile(source, target)
    sys.exit(0 if headers() == before else "it was rewritten meanwhile")
except OSError as error:
    sys.exit(error.strerror)
"""
_copying = threading.Lock()


def copy_live(store: Store, target: Path) -> None:
    assert store.path is not None
    log = logs_of(store.path)[0]
    with _copying, _no_checkpoints(store):
        with store.transaction():  # so that the length is that of whole commits
            logged = log.stat().st_size if log.exists() else 0
        command = [sys.executable, "-I", "-S", "-c", _COPY, store.path, target, str(logged)]
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip() or "the copy was interrupted"
        raise StoreError(f"{store.name} cannot be copied to {target.parent}: {cause}. Try again.")


@contextmanager
def _no_checkpoints(store: Store) -> Iterator[None]:
    # An open reader also keeps the store from being reopened, which would make a checkpoint.
    with store.reader(deadline=None) as rows:
        usual = rows.value("SELECT current_setting('checkpoint_threshold')")
        rows.tuples("SET GLOBAL checkpoint_threshold = '1TB'")
        try:
            yield
        finally:
            rows.tuples(f"SET GLOBAL checkpoint_threshold = '{usual}'")
