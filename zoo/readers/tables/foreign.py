"""Formats that are known by their suffix or their first bytes, and are refused by name."""

import re
from pathlib import Path
from typing import NamedTuple

from zoo.errors import InputError
from zoo.readers.tables.formats import suffix_of
from zoo.readers.tables.text import first_bytes


class Foreign(NamedTuple):
    """A format's name, its suffixes, a pattern for how its files start, and how to convert one."""

    name: str
    suffixes: str
    signature: bytes | None
    advice: str


_TO_CSV = "Export it as CSV"
_FROM_A_LIBRARY = f"{_TO_CSV} from a reference manager such as Zotero, and fit that"
_TO_TEXT = "Save it as plain text"

FOREIGN = (
    Foreign(
        "a BIOM table",
        ".biom",
        rb'(?s)\s*\{.*"format"\s*:\s*"Biological Observation Matrix',
        "Convert it with `biom convert -i FILE -o table.tsv --to-tsv`, and give --transpose",
    ),
    Foreign(
        "a QIIME 2 archive",
        ".qza .qzv",
        None,
        "Unpack it with `qiime tools export`, and convert any table with `biom convert --to-tsv`",
    ),
    Foreign(
        "an SPSS file",
        ".sav .zsav .por",
        rb"\$FL[23]@\(#\)",
        f"{_TO_CSV} with its value labels, from SPSS or by pandas.read_spss(FILE).to_csv(...)",
    ),
    Foreign("a SAS file", ".sas7bdat .xpt", rb"HEADER RECORD\*{7}", f"{_TO_CSV} from SAS"),
    Foreign("an R data file", ".rds .rda .rdata", rb"RD[AX][23]\n", f"{_TO_CSV} with write.csv"),
    Foreign("an HDF5 file", ".h5 .hdf5 .h5ad", rb"\x89HDF\r\n", f"{_TO_CSV} from its own program"),
    Foreign("a RIS bibliography", ".ris", rb"(?s)(.{0,500}\n)?TY  - \w+\s*\n", _FROM_A_LIBRARY),
    Foreign("a MEDLINE bibliography", ".nbib", rb"\s*PMID- \d", _FROM_A_LIBRARY),
    Foreign("a Web of Science export", ".ciw", rb"FN .*\r?\nVR 1", _FROM_A_LIBRARY),
    Foreign("an EndNote bibliography", ".enw", rb"\s*%0 \w.*\r?\n%\w ", _FROM_A_LIBRARY),
    Foreign(
        "a BibTeX bibliography", ".bib", rb"(?i)\s*@(article|book|inproceedings)\{", _FROM_A_LIBRARY
    ),
    Foreign(
        "a file of Java objects, such as MALLET imports",
        "",
        rb"\xac\xed\x00\x05",
        "Give the text that it was made from",
    ),
    Foreign("a PDF file", ".pdf", rb"%PDF-\d", f"{_TO_TEXT}, as with pdftotext"),
    Foreign("a word processor's file", ".doc .docx .odt .rtf", rb"\{\\rtf1", _TO_TEXT),
)


def refuse_foreign(path: Path) -> None:
    """Refuse a file in one of the `FOREIGN` formats, and say how to convert it."""
    if not path.is_file():  # a pipe can be read only once
        return
    start = first_bytes(path).removeprefix(b"\xef\xbb\xbf")
    by_suffix = [format for format in FOREIGN if suffix_of(path) in format.suffixes.split()]
    by_start = [
        format for format in FOREIGN if format.signature and re.match(format.signature, start)
    ]
    for format in [*by_suffix, *by_start]:
        raise InputError(f"{path.name} is {format.name}, which is not read. {format.advice}.")
