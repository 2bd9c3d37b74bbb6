"""A run's own folder beside the tables: where it writes first, and how runs take turns.

It needs only to write, list and delete, so it works on any file system. The folder's name says
which process owns it, and a file inside is rewritten while that process lives.
"""

import os
import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from recevalspark.store.files import Files

PREFIX = "_staging."

_BEAT_SECONDS, _LEASE_SECONDS = 10, 180


class Staging:
    def __init__(self, files: Files, root: str, run_id: str) -> None:
        self._files, self._root = files, root
        self.folder = f"{root}/{PREFIX}{run_id}.{_machine()}.{os.getpid()}"
        self._stopped = threading.Event()
        self._beat()
        self._heart = threading.Thread(target=self._keep_beating, daemon=True)
        self._heart.start()

    def stop(self) -> None:
        """Give the folder up, for the next run to clear if it is still there."""
        self._stopped.set()
        self._heart.join()
        with suppress(OSError):
            self._files.write(f"{self.folder}/abandoned", b"")

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until no other living run is replacing tables. Two that ask at once both retry."""
        flag = f"{self.folder}/committing"
        while True:
            self._files.write(flag, b"")
            flagged = [
                path.split("/")[0] for path in self._files.glob(self._root, f"{PREFIX}*/committing")
            ]
            if not any(self._is_alive(name) for name in flagged if self._is_other(name)):
                break
            self._files.delete(flag)
            time.sleep(random.uniform(0.05, 0.5))
        try:
            yield
        finally:
            self._files.delete(flag)

    def abandoned(self) -> list[str]:
        names = filter(self._is_other, self._files.glob(self._root, f"{PREFIX}*.*.*"))
        return [f"{self._root}/{name}" for name in names if not self._is_alive(name)]

    def _is_other(self, name: str) -> bool:
        return f"{self._root}/{name}" != self.folder

    def _is_alive(self, name: str) -> bool:
        folder = f"{self._root}/{name}"
        *_, machine, pid = name.split(".")
        if self._files.exists(f"{folder}/abandoned") or (
            machine == _machine() and not _runs(int(pid))
        ):
            return False
        # Both times come from the file system's clock, so the machines' clocks need not agree.
        now = self._files.modified(f"{self.folder}/alive") or time.time()
        beat = self._files.modified(f"{folder}/alive") or self._files.modified(folder)
        return beat is not None and now - beat < _LEASE_SECONDS

    def _beat(self) -> None:
        self._files.write(f"{self.folder}/alive", b".")

    def _keep_beating(self) -> None:
        while not self._stopped.wait(_BEAT_SECONDS):
            with suppress(OSError):
                self._beat()


def _machine() -> str:
    """Names the space in which a process id means something: containers may share a host name."""
    namespace = Path("/proc/self/ns/pid")
    place = f"{socket.gethostname()} {namespace.readlink() if namespace.is_symlink() else ''}"
    return sha256(place.encode()).hexdigest()[:8]


def _runs(pid: int) -> bool:
    if os.name != "posix":
        return True
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
