"""A checksum of a whole saved fit, kept after the end of its HDF5 content.

HDF5's Fletcher checksums leave out text and scalars, pass a chunk that is all zeros, and cannot
tell 0 from -1. This one covers every byte, and is checked before HDF5 parses any. Other readers
ignore it, and HDF5 cuts it off a file that another program edits.
"""

import io
import struct
import zlib
from pathlib import Path
from typing import IO, Any

from zoo.errors import InputError
from zoo.runtime import spool

_MARK = b"zoo crc32 "
_SEAL_BYTES = len(_MARK) + 8
_SIGNATURE = b"\x89HDF\r\n\x1a\n\x03"
_SUPERBLOCK = struct.Struct("<9s19xQ")
"""How HDF5's superblock of version 3 begins, up to the address at which its content ends."""


def netcdf_in(file: IO[bytes], mode: str) -> Any:
    """Open a netCDF file to write, in HDF5's layout of version 1.10.

    That layout has checksums on its own structures, and a small index for an array in chunks.
    """
    import h5netcdf

    return h5netcdf.File(file, mode, libver=("v110", "v110"))


def _seal_of(file: IO[bytes], length: int) -> bytes:
    file.seek(0)
    checksum = 0
    for start in range(0, length, spool.RUN):
        checksum = zlib.crc32(file.read(min(spool.RUN, length - start)), checksum)
    return _MARK + b"%08x" % checksum


def seal(file: IO[bytes]) -> None:
    """Append the checksum to a file that `netcdf_in` wrote."""
    file.write(_seal_of(file, file.seek(0, io.SEEK_END)))


def refuse_if_damaged(path: Path) -> None:
    """Refuse a sealed file that has changed. Those that other programs wrote have no seal.

    A seal is known by the room that it takes, since the damage may have erased its mark.
    """
    with path.open("rb") as file:
        start = file.read(_SUPERBLOCK.size).ljust(_SUPERBLOCK.size)
        signature, length = _SUPERBLOCK.unpack(start)
        is_sealed = signature == _SIGNATURE and file.seek(0, io.SEEK_END) == length + _SEAL_BYTES
        if is_sealed and _seal_of(file, length) != file.read():
            raise InputError(
                f"{path} is damaged: it does not match the checksum that it was saved with. Use "
                "another copy, or fit again."
            )
