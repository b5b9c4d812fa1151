"""Telling an archive's format by its first bytes."""

from roost.errors import InvalidRequest
from roost.schema.snapshots import ArchiveFormat
from roost.store.archives import streams, tar_format, zip_format
from roost.store.archives.refusals import UNCHANGED
from roost.store.archives.streams import Spool, Stream

_ZIP_STARTS = (zip_format.LOCAL_MAGIC, zip_format.END_MAGIC, zip_format.DESCRIPTOR_MAGIC, b"PK00")
_OTHERS = {
    b"BZh": "bzip2 data",
    b"\xfd7zXZ\0": "xz data",
    b"7z\xbc\xaf\x27\x1c": "a 7z archive",
    b"Rar!\x1a\x07": "a rar archive",
    b"\x04\x22\x4d\x18": "lz4 data",
    b"LZIP": "lzip data",
    b"\x1f\x9d": "data from `compress`",
    b"--": "perhaps a multipart form, and not the archive's own bytes",
}


def detect(spool: Spool) -> ArchiveFormat:
    start = spool.peek(0, tar_format.BLOCK)
    if _is_tar(start):  # first, since a tar starts with a name, which may look like any magic
        return "tar"
    if start.startswith(streams.GZIP_MAGIC):
        return "tar.gz"
    if streams.is_zstd(start):
        return "tar.zst"
    if start.startswith(_ZIP_STARTS):
        return "zip"
    if start[257:262] == b"ustar":
        return "tar"  # a cut or damaged one, as reading it will say
    known = (what for magic, what in _OTHERS.items() if start.startswith(magic))
    raise _not_taken(next(known, "not an archive of a known format") if start else "empty")


def open_tar(spool: Spool, format: ArchiveFormat) -> Stream:
    stream = Stream(spool.blocks(0, spool.size))
    if format == "tar":
        return stream
    wrapping, unwrap = ("gzip", streams.gunzip) if format == "tar.gz" else ("zstd", streams.unzstd)
    stream = Stream(spool.lively(unwrap(stream)))
    if not _is_tar(stream.peek(tar_format.BLOCK)):
        raise _not_taken(f"{wrapping} data that holds no tar")
    return stream


def _is_tar(start: bytes) -> bool:
    return start == tar_format.END or tar_format.is_header(start)


def _not_taken(what: str) -> InvalidRequest:
    return InvalidRequest(
        f"the upload is {what}; the formats taken are tar, tar.gz, tar.zst and zip", hint=UNCHANGED
    )
