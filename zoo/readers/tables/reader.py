"""The flags that say how any table is to be read, and the reading that all models share."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from zoo.data.labels import clean
from zoo.errors import InputError
from zoo.options import Items, Options, flag, option
from zoo.readers.tables import dialects, selecting
from zoo.readers.tables.cells import Grid
from zoo.readers.tables.foreign import refuse_foreign
from zoo.readers.tables.formats import FORMAT_FLAGS, TableFile, format_of
from zoo.readers.tables.memory import from_memory
from zoo.readers.tables.rows import from_rows
from zoo.readers.tables.transposing import transposed

OF_TABLES = ("sheet", "missing", "header", "decimal", "ignore", "keep")
"""The options that mean nothing for a source that is not a table."""


@dataclass(frozen=True, kw_only=True)
class TableReader(Options):
    """The base of every reader that takes tables. It gives a `Grid`, which they interpret.

    A flag that cannot be obeyed is refused, except in new data, where it applies if it can.
    """

    sheet: str | None = option(
        None, "The sheet of a workbook to read; by default the first with data.", metavar="NAME"
    )
    encoding: str | None = option(
        None, "The encoding of a text file, such as cp1251, if it is not UTF-8.", metavar="NAME"
    )
    header: bool | None = option(
        None, "Whether the table's first row names its columns; by default its cells decide."
    )
    transpose: bool | None = option(
        None, "Whether to swap the table's rows and columns before reading it."
    )
    decimal: Literal[".", ","] | None = option(
        None, "The decimal mark, where a number such as 1.234 is ambiguous.", metavar=".|,"
    )
    missing: Items[str | float] | None = option(
        None,
        "A code, such as -999, that stands for an empty cell.",
        metavar="CODE",
        repeatable=True,
    )
    ignore: Items[str] | None = option(
        None,
        "Columns or rows to leave out. Name a row by its label, or as 'row 12'.",
        metavar="A,B",
        repeatable=True,
    )
    keep: Items[str] | None = option(
        None,
        "Columns or rows that are data, although they look like totals, ids or remarks.",
        metavar="A,B",
        repeatable=True,
    )

    def read_grid(self, source: Any, fitted: Collection[str] | None = None) -> Grid:
        """Return the grid of any table, with these flags obeyed.

        Parameters
        ----------
        source
            A `Path`, or an object such as a DataFrame.
        fitted
            None for data to be fitted. For new data, the names of columns that the fit knows.
        """
        notes: list[str] = []
        return self.grid_of(self.loaded(source, notes, is_new=fitted is not None), notes, fitted)

    def loaded(self, source: Any, notes: list[str], *, is_new: bool) -> Any:
        """Return the object in a file such as JSON or Parquet, and any other source as it is.

        This is the first half of `read_grid`, for readers that take more than tables. It refuses
        flags that are for other formats, unless the data are new, and adds to `notes`.
        """
        if isinstance(source, Path):
            refuse_foreign(source)
        format = format_of(source) if isinstance(source, Path) else None
        for name, applies_to in FORMAT_FLAGS.items():
            if not is_new and (format is None or name not in format.flags):
                self.refuse_flags(f"anything but {applies_to}", name)
        if format and format.load_object:
            return format.load_object(self._file(source, notes, is_new=is_new))
        return source

    def grid_of(self, loaded: Any, notes: list[str], fitted: Collection[str] | None) -> Grid:
        """Return the grid of what `loaded` returned. This is the second half of `read_grid`."""
        is_new = fitted is not None
        known_names = {name.casefold() for name in fitted or ()}
        grid = self._whole_grid(loaded, notes, known_names, is_new=is_new)
        grid.notes = [*notes, *grid.notes]
        grid.is_new = is_new
        grid.decimal = self.decimal
        grid.columns = [column for column in grid.columns if column.name or not column.blank.all()]
        grid.header = tuple(column.name for column in grid.columns)
        if self._missing_codes:
            selecting.empty_missing_cells(grid, self._missing_codes)
        second_table = self.second_table() if (self.ignore or self.keep) and not is_new else None
        for name in selecting.columns_and_rows_in(grid, self.ignore, second_table):
            selecting.ignore(grid, name)
        kept = selecting.columns_and_rows_in(grid, self.keep, second_table)
        grid.kept = frozenset(map(str.casefold, kept))
        _check(grid)
        dialects.leave_out_mothur_columns(grid)
        # New data may be the right way up, although the fit's were not.
        is_upright = any(column.name.casefold() in known_names for column in grid.columns[1:])
        if self.transpose and not is_upright:
            grid = transposed(grid)
            _check(grid)
        return grid

    def second_table(self) -> Grid | None:
        """Return any table that is joined to the data, which `--ignore` and `--keep` reach too."""
        return None

    def applies_to_data(self, name: str) -> bool:
        """Say whether an option is given, and is not just for a second table."""
        given = getattr(self, name)
        if name in ("ignore", "keep") and given and (second := self.second_table()):
            return not all(map(second.find, selecting.names_in(given, second.find)))
        if name == "missing" and given and self.second_table():
            return False
        return given is not None

    def refuse_flags(self, source: str, *options: str) -> None:
        """Refuse any of these options that is given, saying that it does not apply to `source`."""
        for name in options:
            if self.applies_to_data(name):
                given = flag(f"no_{name}" if getattr(self, name) is False else name)
                raise InputError(f"{given} does not apply to {source}.")

    @property
    def _missing_codes(self) -> list[str]:
        return [clean(code) for code in self.missing or ()]

    def _file(self, path: Path, notes: list[str], *, is_new: bool) -> TableFile:
        return TableFile(
            path=path,
            sheet=self.sheet,
            encoding=self.encoding,
            header=self.header,
            is_new=is_new,
            notes=notes,
        )

    def _whole_grid(
        self, loaded: Any, notes: list[str], known_names: set[str], *, is_new: bool
    ) -> Grid:
        if isinstance(loaded, Path) and (load_rows := format_of(loaded).load_rows):
            return from_rows(
                load_rows(self._file(loaded, notes, is_new=is_new)),
                header=self.header,
                known_names=known_names,
                missing_marks=selecting.missing_marks(self._missing_codes),
            )
        grid = from_memory(loaded)
        if self.header not in (None, grid.has_header) and not is_new:
            self.refuse_flags("data whose columns come named or unnamed", "header")
        return grid


def _check(grid: Grid) -> None:
    if not grid.columns or not len(grid.lines):
        raise InputError("The table has no rows of data.")
    positions: dict[str, int] = {}
    for position, column in enumerate(grid.columns, start=1):
        first = positions.setdefault(column.name, position)
        if column.name and first != position:
            raise InputError(
                f"The header row names {column.name!r} twice, in columns {first} and {position}."
            )
