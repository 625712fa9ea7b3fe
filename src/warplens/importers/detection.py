"""Choosing an importer by a file's contents."""

import re
import unicodedata
from pathlib import Path

from warplens.errors import WarplensError
from warplens.importers import (
    database,
    ncu_binary,
    ncu_csv,
    ncu_text,
    nsys,
    nvprof_csv,
    nvprof_text,
    nvvp,
    torch_trace,
)
from warplens.importers.files import GZIP_MAGIC, head_of, plain_file, read_text
from warplens.importers.recording import Imported

_HEAD_BYTES = 1 << 20
_NSYS_MAGIC = b"NVIDIA Tegra Profiler Report"
_ARCHIVES = {b"PK\x03\x04": "a zip archive or a workbook", GZIP_MAGIC: "gzipped twice"}
_ARCHIVES |= {b"\x28\xb5\x2f\xfd": "compressed with zstd", b"\xfd7zXZ": "compressed with xz"}
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def read_file(path: Path) -> Imported:
    with plain_file(path) as plain:
        head = head_of(plain, _HEAD_BYTES)
        if not head.strip():
            raise WarplensError("it is empty.")
        if head.startswith(database.MAGIC):
            with database.opened(plain) as tables:
                return nvvp.read(tables) if nvvp.recognises(tables) else nsys.read(tables)
        if head.startswith(ncu_binary.MAGIC):
            return ncu_binary.read(plain)
        if head.startswith(_NSYS_MAGIC):
            raise _export_first(path)
        for magic, kind in _ARCHIVES.items():
            if head.startswith(magic):
                raise WarplensError(f"it is {kind}. Unpack it, or save it as CSV.")
        if torch_trace.recognises(head):
            return torch_trace.read(plain)
        text = read_text(plain)
    if imported := read_printed(text):
        return imported
    if path.suffix in (".nsys-rep", ".qdrep"):
        raise _export_first(path)
    if "metricSets:" in text:
        raise WarplensError("it is a Nsight Systems metric set, which holds no results.")
    raise WarplensError(
        "its format is unknown: it holds no table from Nsight Compute or nvprof, and is neither a "
        "Nsight Systems SQLite export nor a torch.profiler trace."
    )


def read_printed(text: str) -> Imported | None:
    """What a profiler printed, as text or CSV."""
    # Web pages and chats turn spaces into no-break ones.
    text = unicodedata.normalize("NFKC", text)
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    lines = text.splitlines()
    # An empty last line shows that the one before it is whole.
    lines += [""] * text.endswith(("\n", "\r"))
    readers = (ncu_csv.read, nvprof_csv.read, nvprof_text.read, ncu_text.read)
    return next(filter(None, (read(lines) for read in readers)), None)


def _export_first(path: Path) -> WarplensError:
    return WarplensError(
        "only Nsight Systems can read its own reports. Export this one, then open the result: "
        f"nsys export --type sqlite --output {path.stem}.sqlite {path}"
    )
