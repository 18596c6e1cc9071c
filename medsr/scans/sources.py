"""Files on disk or inside a zip: list them, open them, and tell their format from their content."""

import hashlib
import io
import os
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Literal, cast

from isal import igzip

from medsr.errors import InputError
from medsr.scans import limits

Format = Literal["dicom", "nifti", "zip"]

_GZIP_MAGIC = b"\x1f\x8b\x08"
_HEAD_BYTES = 1024
_SCAN_SUFFIXES = (".dcm", ".dicom", ".ima", ".nii", ".nii.gz", ".zip")


class OutOfScope(InputError):
    """A sound file that is no CT or MR image, and so is skipped rather than refused."""


class ForeignFile(OutOfScope):
    """A file of no format that we know, which is also what a slice cut very short looks like."""


class UnreadableFile(InputError):
    """A fault that has been traced to one file."""

    def __init__(self, source: object, reason: str) -> None:
        super().__init__(f"{source}: {reason}")
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Source:
    """A file, or with `member` a file inside the zip at `path`. Members are never unpacked."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return str(self.path) if self.member is None else f"{self.path}/{self.member}"

    @property
    def name(self) -> str:
        return self.path.name if self.member is None else PurePosixPath(self.member).name

    @property
    def folder(self) -> str:
        return str(self).removesuffix(self.name)[:-1] or "."

    @property
    def size(self) -> int:
        if self.member is None:
            return self.path.stat().st_size
        return _archive(self.path).getinfo(self.member).file_size

    def digest(self) -> bytes:
        """A hash of the file's bytes."""
        digest = hashlib.sha256()
        with blaming(self), self._open_packed() as stream:
            while block := stream.read(2**18):
                digest.update(block)
        return digest.digest()

    def sibling(self, name: str) -> "Source | None":
        """The file of that name in the same folder, if there is one."""
        if self.member is None:
            path = self.path.with_name(name)
            return Source(path) if path.is_file() else None
        member = self.member.removesuffix(self.name) + name
        return Source(self.path, member) if member in _archive(self.path).NameToInfo else None

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open for reading, through gzip if the file is packed with it."""
        with self._open_packed() as stream:
            if stream.peek(3).startswith(_GZIP_MAGIC):
                with igzip.IGzipFile(fileobj=stream) as unpacked:
                    yield cast(BinaryIO, unpacked)
            else:
                yield stream

    def _open_packed(self) -> io.BufferedReader:
        if self.member is None:
            return self.path.open("rb")
        return io.BufferedReader(cast(io.RawIOBase, _archive(self.path).open(self.member)), 2**16)


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Turn whatever reading a damaged file raises into an error that names the file.

    The parsers' own messages quote header values, which can identify a patient, so only the kind
    of failure is passed on.
    """
    try:
        yield
    except (OutOfScope, UnreadableFile):
        raise
    except InputError as error:
        raise UnreadableFile(source, str(error)) from error
    except Exception as error:
        reason = error.strerror if isinstance(error, OSError) else None
        reason = reason or f"unreadable: damaged or truncated ({type(error).__name__})"
        raise UnreadableFile(source, reason) from error


def file_format(source: Source) -> Format:
    """Tell the format from the first bytes. The name only decides between foreign and damaged."""
    if source.member is None and not stat.S_ISREG(source.path.stat().st_mode):
        if source.path.is_dir():
            os.scandir(source.path).close()  # raises the reason why it could not be listed
        raise OutOfScope("not a regular file")
    with source.open() as stream:
        head = stream.read(_HEAD_BYTES)
    if head[128:132] == b"DICM":
        return "dicom"
    if head[344:348] in (b"n+1\0", b"ni1\0") or head[4:8] in (b"n+2\0", b"ni2\0"):
        return "nifti"
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        if source.member is not None:
            raise OutOfScope("a zip inside a zip; unpack the outer one first")
        return "zip"
    if head[257:262] == b"ustar":
        raise OutOfScope("a tar archive; unpack it first")
    if b"1.2.840.10008" in head and b"\0" in head:  # DICOM without its preamble
        return "dicom"
    if source.name.lower().endswith(_SCAN_SUFFIXES):
        raise InputError("unreadable: the content is neither DICOM, NIfTI nor zip")
    raise ForeignFile("neither DICOM nor NIfTI")


def header_of(source: Source) -> Source:
    """The .hdr file that stands for a NIfTI pair's .img; any other file stands for itself."""
    stem, _, suffix = source.name.removesuffix(".gz").rpartition(".")
    if suffix.lower() == "img":
        for header_suffix in (".hdr", ".hdr.gz", ".HDR"):
            if header := source.sibling(stem + header_suffix):
                return header
    return source


def files_below(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file at or below `path`, in a fixed order, and each folder that cannot be listed.

    Hidden files, which include unfinished output, are left out. Links are followed, but never
    back into a folder `above` them.
    """
    try:
        names = sorted(os.listdir(path))  # noqa: PTH208 (a Path per name would cost memory)
    except OSError:
        yield path
        return
    if (real := path.resolve()) not in above:
        for name in names:
            if not name.startswith("."):
                yield from files_below(path / name, above | {real})


def zip_members(path: Path) -> Iterator[Source]:
    """The files in a zip, unless it claims an absurd size."""
    entries = _archive(path).infolist()
    size = sum(entry.file_size for entry in entries)
    plausible = max(limits.SMALL_ZIP_BYTES, limits.MAX_ZIP_RATIO * path.stat().st_size)
    if size > min(plausible, limits.MAX_ZIP_BYTES):
        raise InputError(
            f"the zip unpacks to {size / limits.GIB:.1f} GiB; the limit is "
            f"{limits.MAX_ZIP_RATIO} times its own size and {limits.MAX_ZIP_BYTES >> 30} GiB"
        )
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError("the zip has a password; unpack it first")
    names = sorted(entry.filename for entry in entries if not entry.is_dir())
    if len(set(names)) < len(names):
        raise InputError("the zip holds several files under one name")
    return (Source(path, name) for name in names if not PurePosixPath(name).name.startswith("."))


def _archive(path: Path) -> zipfile.ZipFile:
    return _open_archive(path.absolute(), path.stat().st_mtime_ns, os.getpid())


@lru_cache(maxsize=4)
def _open_archive(path: Path, modified: int, process: int) -> zipfile.ZipFile:
    """Kept open, since listing the archive again for each member would take quadratic time."""
    return zipfile.ZipFile(path)
