"""Making archives and trees, and looking into them."""

import io
import tarfile
import warnings
import zipfile

from roost.store.archives.exporting import export
from roost.store.archives.importing import Limits, read
from roost.store.editor import Editor
from roost.store.trees import File, Folder, Symlink
from roost.store.writer import writing

FORMATS = ["tar", "tar.gz", "tar.zst", "zip"]
ROOMY = Limits(max_bytes=2**42, max_entries=10**6)
TIME = 1_700_000_000_123_456_700


def file(*pieces, mode=0o644, mtime_ns=TIME, link=b""):
    return lambda writer: File(mode, mtime_ns, *writer.add_content(pieces), link)


def folder(mode=0o755):
    return lambda writer: writer.add_folder({}, mode, TIME)


def symlink(target):
    return lambda writer: Symlink(0o777, TIME, target)


def tree_of(store, entries):
    with writing(store) as writer:
        editor = Editor(writer)
        for path, make in entries.items():
            editor.put(path, make(writer))
        tree = editor.save()
        writer.finish()
    return tree


def exported(store, tree, format):
    return b"".join(export(store, tree, format, lambda done: None))


def imported(store, data, limits=ROOMY):
    with writing(store) as writer:
        archive = read(writer, io.BytesIO(data), limits, lambda done: None)
        writer.finish()
    return archive


def contents(store, tree):
    """By path: a file's bytes, `-> target` for a symlink, None for a folder."""

    def shown(entry):
        if isinstance(entry, File):
            return b"".join(map(bytes, store.pieces([entry.content])))
        return None if isinstance(entry, Folder) else b"-> " + entry.target

    return {path: shown(entry) for path, entry in store.walk(tree)}


def links(store, tree):
    return {path: entry.link for path, entry in store.walk(tree) if isinstance(entry, File)}


def member(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for key, value in fields.items():
        setattr(info, key, value)
    return info.tobuf(tarfile.PAX_FORMAT) + data + bytes(-len(data) % 512)


def folder_member(name, **fields):
    return member(name, type=tarfile.DIRTYPE, **fields)


def symlink_member(name, target, **fields):
    return member(name, type=tarfile.SYMTYPE, linkname=target, **fields)


def link_member(name, target):
    return member(name, type=tarfile.LNKTYPE, linkname=target)


def tar_of(*members):
    return b"".join(members) + bytes(1024)


class _RawInfo(zipfile.ZipInfo):
    """`zipfile` has no public way to write a name that is not UTF-8."""

    def _encodeFilenameFlags(self):
        return self.raw, self.flag_bits & ~0x800


def zip_of(files, *, method=zipfile.ZIP_DEFLATED, mode=None, **fields):
    """As a program on Windows makes it, or with a `mode` one on Unix. A name in bytes gets no UTF-8 flag."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in files.items():
            if isinstance(name, bytes):
                info = _RawInfo("stand-in")
                info.raw = name
            else:
                info = zipfile.ZipInfo(name)
            info.create_system, info.external_attr = (3, mode << 16) if mode else (0, 0x20)
            for key, value in fields.items():
                setattr(info, key, value)
            archive.writestr(info, content, method)
    return data.getvalue()


def patched(data, at, new):
    at %= len(data)
    return data[:at] + new + data[at + len(new) :]
