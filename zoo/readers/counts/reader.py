"""The flags of models of counts, and the reading of their tables in any layout."""

from dataclasses import dataclass, replace
from shlex import quote
from typing import Any, Literal

from scipy import sparse

from zoo.contract import Reader, announced
from zoo.data.counts import Counts, numbered
from zoo.data.labels import spelling_key
from zoo.errors import InputError
from zoo.options import Items, option
from zoo.readers.counts import layouts, roles
from zoo.readers.counts.matrices import stacked, tidy, wide
from zoo.readers.covariates.carrying import CarryReader
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column, Grid
from zoo.readers.tables.numbers import MAX_COUNT
from zoo.readers.tables.reader import OF_TABLES
from zoo.readers.tables.summaries import drop_summary_rows

_OF_COLUMNS = ("group", "columns", "count_column", "trials")
_MOST_CATEGORIES_WITH_TRIALS = 20


@dataclass(frozen=True, kw_only=True)
class CountReader(CarryReader, Reader[Counts]):
    """The options of every model that reads a table of counts."""

    group: str | None = option(
        None, "The column that says which group each row belongs to.", metavar="COLUMN"
    )
    no_group: bool = option(default=False, help="Take no column for the groups' labels.")
    layout: Literal["wide", "long", "observations"] | None = option(
        None,
        "What a row is: a group's counts (wide), one count (long), or one observation.",
        metavar="wide|long|observations",
    )
    columns: Items[str] | None = option(
        None, "Read only these columns, besides the one that labels the groups.", metavar="A,B"
    )
    count_column: str | None = option(
        None, "The column of counts, in a table that has one count in each row.", metavar="COLUMN"
    )
    trials: str | None = option(
        None,
        "The column with each row's number of trials. Trials that no other column counts become "
        "one more category.",
        metavar="COLUMN",
    )
    exact_labels: bool = option(
        default=False, help="Keep labels that differ only in spelling, such as Red and red, apart."
    )

    def naming_columns(self) -> tuple[str | None, ...]:
        return (self.group,)

    def read(self, source: Any) -> Counts:
        return self.without_unused(self.read_counts(source))

    def read_counts(self, source: Any) -> Counts:
        """Return the counts, with all of the table's other columns still beside them."""
        counts = self._sparse(source) if sparse.issparse(source) else self._table(source)
        for feature, block in counts.blocks.items():
            if block.stop - block.start < 2:
                of_feature = f" of {feature!r}" if feature else ""
                raise InputError(
                    f"Only one category{of_feature} was found "
                    f"({counts.categories[block.start]!r}), and at least two are needed. Check "
                    "the separator, give the others a count of 0, or choose with --columns."
                )
        return counts

    def read_new(self, source: Any, fitted: Counts) -> Counts:
        """Return new groups for a fit. They may lack categories, and be laid out differently."""
        wanted = tuple(fitted.blocks) if fitted.features else fitted.categories
        grid = self.read_grid(source.toarray() if sparse.issparse(source) else source, wanted)
        if not grid.has_header and len(grid.columns) == len(wanted) and not fitted.features:
            grid.name_columns(wanted)
        drop_summary_rows(grid, of_counts=True)
        reader = self._reader_for_new(grid, wanted, has_features=bool(fitted.features))
        counts = reader.counts_of(grid, name_features=bool(fitted.features))
        return announced(counts).in_categories_of(fitted)

    def _reader_for_new(
        self, grid: Grid, wanted: tuple[str, ...], *, has_features: bool
    ) -> "CountReader":
        """The fit's categories or features settle the layout: they head columns, or fill one."""
        headed, filled, has_counts = _columns_of_fitted_names(grid, wanted)
        grid.kept |= {name.casefold() for name in wanted}
        grid.kept |= {column.name.casefold() for column in (*headed, *filled)}
        group = grid.find(self.group)
        is_stacked = has_features if headed else bool(filled)
        if is_stacked and not group and not self.no_group:
            others = grid.other_than(*headed, *filled)
            group = next(filter(_could_name_groups, others), None)
        layout: layouts.Layout | None = None if self.layout == "wide" else self.layout
        if headed and not has_features:
            layout = "wide"
        elif headed or (filled and has_counts):
            layout = "long" if has_counts else "observations"
        headers = tuple(column.name for column in headed)
        return CountReader(
            group=group.name if group else None,
            no_group=not group and (self.no_group or bool(headed and has_features)),
            layout=layout,
            columns=headers if headed and self.columns else self.columns,
            count_column=self.count_column if grid.find(self.count_column) and not headed else None,
            trials=self.trials if grid.find(self.trials) and headed else None,
            exact_labels=self.exact_labels,
        )

    def _sparse(self, source: Any) -> Counts:
        self.refuse_flags("a sparse matrix", "encoding", *OF_TABLES, *_OF_COLUMNS)
        if self.layout not in (None, "wide"):
            self.refuse_flags("a sparse matrix", "layout")
        matrix = sparse.csr_array(source.T if self.transpose else source)
        if not ((matrix.data >= 0) & (matrix.data <= MAX_COUNT) & (matrix.data % 1 == 0)).all():
            raise InputError(f"Counts must be whole numbers from 0 to {MAX_COUNT:.0e}.")
        rows, columns = matrix.shape
        return Counts(matrix=tidy(matrix), groups=numbered(rows), categories=numbered(columns))

    def _table(self, source: Any) -> Counts:
        grid = self.read_grid(source)
        if self.layout != "observations":
            drop_summary_rows(grid, of_counts=True)
        return self.counts_of(grid)

    def counts_of(self, grid: Grid, *, name_features: bool = False) -> Counts:
        """Return the counts in a grid. With `name_features`, even a lone feature is named."""
        if self.group is not None and self.no_group:
            raise InputError("Give --group or --no-group, not both.")
        group, count, trials = map(grid.flagged, (self.group, self.count_column, self.trials))
        flagged = [column for column in (group, count, trials) if column]
        chosen = [column for name in self.columns or () if (column := grid.flagged(name))]
        if len(set(flagged)) < len(flagged):
            raise InputError("--group, --count-column and --trials must name different columns.")
        if chosen:
            group = self._keep_chosen(grid, group, flagged, chosen)
        roles.leave_out_remarks(grid, [*flagged, *chosen])

        layout = self._layout(grid, group, count, trials)
        if layout == "wide":
            return self._wide(grid, group, trials, chosen)
        if layout == "long":
            count = count or layouts.count_column(grid, group)
        elif not self.layout:
            roles.ask_about_unused_counts(grid)
        labels = layouts.label_columns(grid, count, [*flagged, *chosen])
        if group is None and not self.no_group and len(labels) > 1:
            group = layouts.group_among(grid, labels)
        categories = [
            grid.labels(column, exact=self.exact_labels) for column in labels if column is not group
        ]
        if not categories:
            raise InputError(f"Read as {layout}, the table has no column of categories.")
        group = group and grid.labels(group, exact=self.exact_labels)
        if layout == "observations":
            group = group or self.group_of_observations(grid)
        return stacked(grid, group, categories, count, name_features=name_features)

    def group_of_observations(self, grid: Grid) -> Column | None:
        """Return the groups of observations that no column groups; by default, they are all one."""
        return None

    def label_of_rows(self, grid: Grid, likeliest: Column | None) -> Column | None:
        """Return the labels of a wide table's rows, given the column that looks most like them."""
        return likeliest

    def _keep_chosen(
        self, grid: Grid, group: Column | None, flagged: list[Column], chosen: list[Column]
    ) -> Column | None:
        """Obey `--columns`, which need not name the groups' labels, and return their column."""
        label = None if group or self.no_group else roles.row_label(grid)
        for column in grid.other_than(label, *flagged, *chosen):
            grid.leave_out(column, "--columns does not name it")
        grid.columns = list(dict.fromkeys(filter(None, [label, *flagged, *chosen])))
        return group or (label if label not in chosen and len(chosen) > 1 else None)

    def _layout(
        self, grid: Grid, group: Column | None, count: Column | None, trials: Column | None
    ) -> layouts.Layout:
        implied: layouts.Layout | None = "wide" if trials else "long" if count else None
        layout = self.layout or implied or layouts.layout_of(grid, group)
        if (trials and layout != "wide") or (count and layout != "long"):
            self.refuse_flags(f"--layout {layout}", "trials" if trials else "count_column")
        return layout

    def _wide(
        self, grid: Grid, group: Column | None, trials: Column | None, chosen: list[Column]
    ) -> Counts:
        if self.transpose is None and not group and not grid.is_new:
            roles.ask_about_taxa(grid)
        if not group and not self.no_group and (others := grid.other_than(trials)):
            group = self.label_of_rows(grid, roles.row_label(replace(grid, columns=others)))
        roles.keep_only_counts(grid, [group, trials, *chosen])
        counts = wide(grid, group, trials, exact=self.exact_labels)
        categories = set(map(spelling_key, counts.categories))
        for column in chosen:
            if spelling_key(column.name) not in categories and column not in (group, trials):
                flags = f"Take it out of --columns, or give --keep {quote(column.name)}."
                grid.ask(f"The column {column} is the total of the others.", flags)
        if trials or len(counts.categories) > _MOST_CATEGORIES_WITH_TRIALS:
            return counts
        notes = roles.ask_about_trials(grid, counts.matrix.toarray(), counts.categories)
        return replace(counts, notes=(*counts.notes, *notes))


def _columns_of_fitted_names(
    grid: Grid, wanted: tuple[str, ...]
) -> tuple[list[Column], list[Column], bool]:
    """Return the columns that these names head, any that they fill, and if one holds counts."""
    keys = set(map(spelling_key, wanted))
    headed = [column for column in grid.columns if spelling_key(column.name) in keys]
    counts = [column for column in grid.other_than(*headed) if names.is_count(column.name)]
    filled = [
        column
        for column in grid.columns
        if keys.issuperset(map(spelling_key, column.texts))
        and (not column.holds_numbers or (counts and column not in counts))
    ]
    return headed, filled[-1:], bool(counts)


def _could_name_groups(column: Column) -> bool:
    return not column.is_remarks and (names.is_label(column.name) or not column.holds_numbers)
