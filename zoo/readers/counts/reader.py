"""Works out whether a table of counts is wide, long, or one observation a row."""

from dataclasses import dataclass, replace
from shlex import quote
from typing import Any, Literal

from scipy import sparse

from zoo.contract import Reader, announced
from zoo.data.counts import Counts, numbered
from zoo.data.labels import spelling_key
from zoo.errors import InputError
from zoo.options import Items, option
from zoo.readers.counts import roles
from zoo.readers.counts.matrices import stacked, tidy, wide
from zoo.readers.covariates.carrying import CarryOptions
from zoo.readers.tables import names
from zoo.readers.tables.cells import Column, Grid
from zoo.readers.tables.numbers import MAX_COUNT
from zoo.readers.tables.reader import OF_TABLES
from zoo.readers.tables.summaries import drop_summary_rows

_OF_COLUMNS = ("group", "columns", "count_column", "trials")


@dataclass(frozen=True, kw_only=True)
class CountReader(CarryOptions, Reader[Counts]):
    """The options of every model that reads a table of counts."""

    group: str | None = option(None, "The column that labels the groups.", metavar="COLUMN")
    no_group: bool = option(False, "No column labels the groups.")
    layout: Literal["wide", "long", "observations"] | None = option(
        None, "How the table is laid out, if that is unclear.", metavar="wide|long|observations"
    )
    columns: Items[str] | None = option(
        None, "Read only these columns, besides the groups'.", metavar="A,B"
    )
    count_column: str | None = option(None, "The counts of a long table.", metavar="COLUMN")
    trials: str | None = option(
        None, "The column of trials, whose remainder is one more category.", metavar="COLUMN"
    )
    exact_labels: bool = option(False, "Keep labels such as Red and red apart.")

    def naming_columns(self) -> tuple[str | None, ...]:
        return (self.group,)

    def read(self, source: Any) -> Counts:
        return self.without_unused(self.read_counts(source))

    def read_counts(self, source: Any) -> Counts:
        """Return the counts, with all of the table's other columns still beside them."""
        counts = self._sparse(source) if sparse.issparse(source) else self._table(source)
        for feature, block in counts.blocks.items():
            if block.stop - block.start < 2:
                raise InputError(
                    f"Only one category{f' of {feature!r}' if feature else ''} was found "
                    f"({counts.categories[block.start]!r}), and at least two are needed. Check "
                    "the separator, give the others a count of 0, or choose with --columns."
                )
        return counts

    def read_new(self, source: Any, fitted: Counts) -> Counts:
        """Return new groups for a fit. They may lack categories, and be laid out differently."""
        wanted = tuple(fitted.blocks) if fitted.features else fitted.categories
        grid = self.read_grid(source.toarray() if sparse.issparse(source) else source, wanted)
        if not grid.has_header and len(grid.columns) == len(wanted) and not fitted.features:
            grid.columns = [replace(c, name=n) for c, n in zip(grid.columns, wanted, strict=True)]
        drop_summary_rows(grid, of_counts=True)
        # The fit's names settle the layout: they head columns, or else fill one.
        keys = {spelling_key(name) for name in wanted}
        known = [c for c in grid.columns if spelling_key(c.name) in keys]
        values = [c for c in grid.columns if keys.issuperset(map(spelling_key, c.texts))]
        counted = [c for c in grid.columns if names.is_count(c.name) and c not in known]
        values = [c for c in values if not c.holds_numbers or (counted and c not in counted)][-1:]
        grid.kept |= {name.casefold() for name in (*wanted, *(c.name for c in known + values))}
        group = grid.find(self.group)
        labels = [c for c in grid.columns if c not in known + values and not c.is_remarks]
        if (known and fitted.features) or (values and not known):
            labels = [c for c in labels if names.is_label(c.name) or not c.holds_numbers]
            group = group or (None if self.no_group else next(iter(labels), None))
        layout: Any = self.layout if self.layout != "wide" else None
        if known and not fitted.features:
            layout = "wide"
        elif known or (values and counted):
            layout = "long" if counted else "observations"
        counts = CountReader(
            group=group.name if group else None,
            no_group=not group and (self.no_group or bool(known and fitted.features)),
            layout=layout,
            columns=tuple(c.name for c in known) if known and self.columns else self.columns,
            count_column=self.count_column if grid.find(self.count_column) and not known else None,
            trials=self.trials if grid.find(self.trials) and known else None,
            exact_labels=self.exact_labels,
        ).counts_of(grid, bool(fitted.features))
        return announced(counts).in_categories_of(fitted)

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

    def counts_of(self, grid: Grid, name_features: bool = False) -> Counts:
        """Return the counts in a grid. With `name_features`, even a lone feature is named."""
        if self.group is not None and self.no_group:
            raise InputError("Give --group or --no-group, not both.")
        group, count, trials = map(grid.flagged, (self.group, self.count_column, self.trials))
        given = [column for column in (group, count, trials) if column]
        chosen = [column for name in self.columns or () if (column := grid.flagged(name))]
        if len(set(given)) < len(given):
            raise InputError("--group, --count-column and --trials must name different columns.")
        if chosen:
            label = None if group or self.no_group else roles.row_label(grid)
            for column in [c for c in grid.columns if c not in (label, *given, *chosen)]:
                grid.leave_out(column, "--columns does not name it")
            grid.columns = list(dict.fromkeys(filter(None, [label, *given, *chosen])))
            group = group or (label if label not in chosen and len(chosen) > 1 else None)
        words = [c for c in grid.columns if not c.holds_numbers and c not in given + chosen]
        for column in [c for c in words if c.is_remarks and not grid.keeps(c.name)]:
            is_needed = column is grid.columns[0] and not names.is_remarks(column.name)
            if len(grid.columns) > 2 and not is_needed and not names.is_category(column.name):
                grid.leave_out(column, "it holds remarks; see --keep")

        layout = self.layout or ("wide" if trials else "long" if count else _layout(grid, group))
        if (trials and layout != "wide") or (count and layout != "long"):
            self.refuse_flags(f"--layout {layout}", "trials" if trials else "count_column")
        if layout == "wide":
            return self._wide(grid, group, trials, chosen)
        if layout == "long":
            count = count or _count_column(grid, group)
        elif not self.layout and (left := [c for c in grid.unused if names.is_count(c.name)]):
            flags = "Give it as --count-column, or give --layout observations."
            grid.ask(f"Without {left[0]}, each row would be one observation.", flags)
        labels = _labels(grid, count, [*given, *chosen])
        if group is None and not self.no_group and len(labels) > 1:
            group = _group_among(grid, labels)
        labels = [grid.labels(c, self.exact_labels) for c in labels if c is not group]
        if not labels:
            raise InputError(f"Read as {layout}, the table has no column of categories.")
        group = group and grid.labels(group, self.exact_labels)
        return stacked(grid, group, labels, count, name_features)

    def _wide(
        self, grid: Grid, group: Column | None, trials: Column | None, chosen: list[Column]
    ) -> Counts:
        if self.transpose is None and not group and not grid.is_new:
            roles.ask_about_taxa(grid)
        if not group and not self.no_group:
            group = roles.row_label(replace(grid, columns=[c for c in grid.columns if c != trials]))
        roles.keep_only_counts(grid, [group, trials, *chosen])
        counts = wide(grid, group, trials, self.exact_labels)
        read = {spelling_key(name) for name in counts.categories}
        for total in {c for c in chosen if spelling_key(c.name) not in read} - {group, trials}:
            flags = f"Take it out of --columns, or give --keep {quote(total.name)}."
            grid.ask(f"The column {total} is the total of the others.", flags)
        if trials or len(counts.categories) > 20:
            return counts
        notes = roles.ask_about_trials(grid, counts.matrix.toarray(), counts.categories)
        return replace(counts, notes=(*counts.notes, *notes))


def _layout(grid: Grid, group: Column | None) -> str:
    """No column of numbers means observations; one means long; several usually mean wide."""
    first, last = grid.columns[0], grid.columns[-1]
    is_label = len(grid.columns) > 2 or not last.holds_numbers or first.repeats
    if group is None and (grid.has_index or (is_label and names.is_label(first.name))):
        group = first
    others = [column for column in grid.columns if column is not group] or grid.columns
    numeric = [column for column in others if column.holds_numbers]
    if len(others) > 2 and len(numeric) > 1:
        numeric = [c for c in numeric if not (names.is_id(c.name) and c.is_unique)] or numeric
    if not numeric:
        return "long" if len(others) > 1 and names.is_count(last.name) else "observations"
    if len(grid.columns) == 1 or len(numeric) > 6:
        return "wide"
    count = _count_column(grid, group)
    # The keys are what would tell a long table's rows apart; coded keys are those of numbers.
    keys = [c for c in grid.columns if c is not count and len(c.texts) > 1]
    keys = [c for c in keys if not (c in numeric and roles.is_share(grid, c, count))]
    is_named, coded = names.is_count(count.name), [c for c in keys if c in numeric]
    if len(numeric) == 1 or (is_named and not coded and len(grid.lines) > 1):
        if is_named:
            return "long"
        if not last.holds_numbers and last.numeric.any():
            return "wide"  # its words are slips among counts
        is_hinted = names.is_label(count.name) or names.is_measure(count.name)
        if len(grid.columns) == 2 and names.is_label(count.name) and first.repeats and not group:
            return "observations"
        if count is last and not is_hinted and (not keys or roles.tell_rows_apart(keys)):
            return "long"
        grid.ask(
            f"Does {count} hold counts?",
            "If so, give --layout long. If each row is one observation, give --layout "
            "observations, --group and --columns.",
        )
        return "long"
    # With several columns of numbers, the table is long if all but one are codes for labels.
    repeating = [key for key in keys if key.repeats]
    if is_named and len(coded) == 1:
        is_coded = count.name.casefold() != "n" or names.is_category(coded[0].name)
        is_keyed = len(keys) == 1 or all(key.repeats for key in keys if key not in coded)
        if (is_coded and is_keyed) or grid.find("feature"):
            return "long"
    has_labels = any(key not in numeric for key in repeating)
    if roles.are_crossed(repeating if is_named else keys) and (is_named or has_labels):
        return "long"
    if grid.has_header and len(grid.lines) > 3 and roles.are_crossed(keys, fill=1):
        flags = "Give --layout long if they are labels, or --layout wide if they are counts."
        grid.ask(f"The columns before {count} take every combination of values once.", flags)
    return "wide"


def _count_column(grid: Grid, group: Column | None) -> Column:
    """The one named so, or else the last whose numbers are neither fractions, shares nor codes."""
    others = [column for column in grid.columns if column is not group] or grid.columns
    if named := [column for column in others if names.is_count(column.name)]:
        return named[-1]
    others = [c for c in others if c.holds_numbers and not names.is_id(c.name)] or others
    numeric = [c for c in others if c.holds_numbers and not roles.is_measured(grid, c)][-6:]
    plain = [c for c in numeric if not any(roles.is_share(grid, c, n) for n in numeric if n != c)]
    crossed = [c for c in plain if roles.are_crossed([k for k in grid.columns if k is not c])]
    return (crossed or plain or others)[-1]


def _labels(grid: Grid, count: Column | None, given: list[Column]) -> list[Column]:
    """The columns of groups and categories, without any that only describe the rows."""
    size = len(grid.lines)
    for column in reversed(grid.columns[:]):
        rest = [c for c in grid.columns if c not in (column, count)]
        if column is count or column in given or grid.keeps(column.name) or not rest:
            continue
        is_spare = len(rest) > 1 and size > 2
        is_index = column.holds_numbers and column.name.lower() in ("", "unnamed: 0")
        if count and column.holds_numbers and roles.is_share(grid, column, count):
            grid.leave_out(column, "it follows from the counts; see --keep")
        elif not column.repeats and (is_index or (is_spare and any(c.repeats for c in rest))):
            grid.leave_out(column, "it differs in every row; see --keep")
        elif is_spare and len(column.texts) == 1 and column is not grid.columns[0]:
            grid.leave_out(column, "it is the same in every row")
        elif count and is_spare and column is not grid.columns[0] and roles.are_crossed(rest):
            if len({*zip(rest[0].codes, column.codes, strict=True)}) == len(rest[0].texts):
                grid.leave_out(column, f"it only describes {rest[0]}; see --keep")
            elif not grid.find("feature"):
                flags = f"Give --ignore {quote(column.name)}, or --keep {quote(column.name)}."
                grid.ask(f"{column} could be a feature, or a remark on each count.", flags)
    return [column for column in grid.columns if column is not count]


def _group_among(grid: Grid, labels: list[Column]) -> Column:
    """The first, unless the names say otherwise, as in `colour, bag`."""

    def rank(column: Column) -> tuple[bool, ...]:
        is_movable = labels[0].repeats and (len(labels) == 2 or names.is_group(column.name))
        is_label = names.is_label(column.name) and (is_movable or column is labels[0])
        is_value = len(labels) == 2 and names.is_category(column.name)
        return (
            not is_label,
            is_value or column is grid.find("feature"),
            grid.is_new and grid.keeps(column.name),
        )

    return min(labels, key=rank)
