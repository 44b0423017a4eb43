"""Any table, as a grid of cells.

`reader.TableReader` takes a source through these steps, and gives a `cells.Grid`.

1. `formats` chooses how to load a file, by `text`, `delimited`, `workbooks` or `objects`.
2. `rows` makes a grid of a file's rows, by the rules in `surroundings` and `headers`. `memory`
   makes one of a DataFrame or the like.
3. `selecting` obeys `--missing`, `--ignore` and `--keep`, and `transposing` obeys `--transpose`.

The other modules hold rules that several readers apply to a grid: `names`, `numbers`,
`row_labels`, `summaries`, `totals` and `other_columns`.
"""
