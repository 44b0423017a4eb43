"""What readers of documents and sentences need in order to tell a table from plain text."""

from zoo.readers.tables.formats import TABLES, suffix_of
from zoo.readers.tables.rows import ROWS_TO_SNIFF
from zoo.readers.tables.text import read_lines, read_text

__all__ = ["ROWS_TO_SNIFF", "TABLES", "read_lines", "read_text", "suffix_of"]
