"""The few file operations that reading and publishing need, on any file system that Spark has."""

import glob
import io
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

_SCHEME = re.compile(r"[A-Za-z][\w+.-]*:/")


def resolve(path: str, spark: SparkSession | None) -> str:
    """The path as a URI. A relative path is local; an absolute one is on Spark's default system."""
    if _SCHEME.match(path):
        return re.sub(r"^file:/+", "file:/", path).rstrip("/")
    default = "file:"
    if path.startswith("/") and spark is not None:
        default = _hadoop_settings(spark).get("fs.defaultFS")
    return f"{default.rstrip('/')}{Path(path).expanduser().absolute()}"


def literal(uri: str) -> str:
    """The URI with its glob characters escaped, for Spark's readers."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", uri)


def _hadoop_settings(spark: SparkSession) -> Any:
    return spark._jsparkSession.sessionState().newHadoopConf()


class Files(ABC):
    """Operations on URIs. A failure is an `OSError`."""

    @staticmethod
    def at(uri: str, session: Callable[[], SparkSession]) -> Files:
        return LocalFiles() if uri.startswith("file:") else HadoopFiles(uri, session())

    @abstractmethod
    def modified(self, uri: str) -> float | None:
        """Epoch seconds of the last change, or None when nothing is there."""

    @abstractmethod
    def glob(self, folder: str, pattern: str = "*") -> list[str]:
        """What matches under a folder, hidden names too, as paths relative to it."""

    @abstractmethod
    def open(self, uri: str) -> BinaryIO: ...

    @abstractmethod
    def write(self, uri: str, data: bytes) -> None: ...

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Rename a file over any file at the target, or a folder to a name that is free."""

    @abstractmethod
    def delete(self, uri: str) -> None: ...

    def exists(self, uri: str) -> bool:
        return self.modified(uri) is not None


class LocalFiles(Files):
    """Hadoop's own local system cannot replace a file in one step, and needs a JVM to read one."""

    @staticmethod
    def _path(uri: str) -> Path:
        return Path(uri.removeprefix("file:"))

    def modified(self, uri: str) -> float | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            return self._path(uri).stat().st_mtime
        return None

    def glob(self, folder: str, pattern: str = "*") -> list[str]:
        return sorted(glob.glob(pattern, root_dir=self._path(folder), include_hidden=True))  # noqa: PTH207

    def open(self, uri: str) -> BinaryIO:
        return self._path(uri).open("rb")

    def write(self, uri: str, data: bytes) -> None:
        path = self._path(uri)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def move(self, source: str, target: str) -> None:
        path = self._path(target)
        path.parent.mkdir(parents=True, exist_ok=True)
        # A checksum that Hadoop wrote for the old file would fail Spark's next read.
        path.with_name(f".{path.name}.crc").unlink(missing_ok=True)
        self._path(source).replace(path)

    def delete(self, uri: str) -> None:
        path = self._path(uri)
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def _os_errors() -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        cause = error.java_exception.toString()
        raise (FileNotFoundError if "FileNotFound" in cause else OSError)(cause) from None


class HadoopFiles(Files):
    """Spark's own connectors, so the cluster's URIs and credentials work here too."""

    @_os_errors()
    def __init__(self, uri: str, spark: SparkSession) -> None:
        self._jvm = cast(Any, spark._jvm)
        self._package = self._jvm.org.apache.hadoop.fs
        self._path = self._package.Path
        self._settings = _hadoop_settings(spark)
        self._fs = self._path(uri).getFileSystem(self._settings)

    def modified(self, uri: str) -> float | None:
        with suppress(FileNotFoundError), _os_errors():
            return float(self._fs.getFileStatus(self._path(uri)).getModificationTime()) / 1000
        return None

    @_os_errors()
    def glob(self, folder: str, pattern: str = "*") -> list[str]:
        found = self._fs.globStatus(self._path(f"{literal(folder)}/{pattern}")) or []
        depth = pattern.count("/") + 1
        return sorted("/".join(each.getPath().toString().split("/")[-depth:]) for each in found)

    @_os_errors()
    def open(self, uri: str) -> BinaryIO:
        path = self._path(uri)
        size = self._fs.getFileStatus(path).getLen()
        return io.BufferedReader(_HadoopStream(self._fs.open(path), size), 1 << 16)

    @_os_errors()
    def write(self, uri: str, data: bytes) -> None:
        stream = self._fs.create(self._path(uri), True)
        try:
            stream.write(data)
        finally:
            stream.close()

    @_os_errors()
    def move(self, source: str, target: str) -> None:
        old, new = self._path(source), self._path(target)
        self._fs.mkdirs(new.getParent())
        if target.startswith("hdfs:"):
            # Only HDFS replaces in one step, and only through FileContext.
            option = getattr(self._package, "Options$Rename")
            options = self._jvm.java.lang.reflect.Array.newInstance(option._java_lang_class, 1)
            options[0] = option.OVERWRITE
            context = self._package.FileContext.getFileContext(self._fs.getUri(), self._settings)
            context.rename(old, new, options)
            return
        if self._fs.isFile(new):
            self._fs.delete(new, False)
        if not self._fs.rename(old, new):
            raise OSError(f"could not rename {source} to {target}")

    @_os_errors()
    def delete(self, uri: str) -> None:
        self._fs.delete(self._path(uri), True)


class _HadoopStream(io.RawIOBase):
    def __init__(self, stream: Any, size: int) -> None:
        self._stream, self._size = stream, size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position: int = (0, self._stream.getPos(), self._size)[whence] + offset
        self._stream.seek(position)
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._stream.readNBytes(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()
