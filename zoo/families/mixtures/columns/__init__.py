"""The types of column that a mixture can hold. Each has a folder here.

Given a row's component, columns of different types are independent. So the rest of the mixture
only loops over `COLUMN_TYPES`. Ratings and categories are one type, `Levels`, since they share a
likelihood and a variable.

Adding a type
-------------
A type needs a conjugate prior, because the kernel and the oracle integrate its parameters out.
Copy `counts/`, the simplest, and rewrite its three files:

=============== ====================================================================================
`definition.py` A `ColumnType`: detection, hyperparameters, declaration, simulation, what a draw
                predicts, and the oracle's marginal likelihood. It imports nothing of the kernel's.
`collapsed.py`  A `KernelPart`, and the compiled functions that keep clusters for the Gibbs kernel.
`density.py`    The compiled density of a row in a component, with its gradient, for the graph.
=============== ====================================================================================

Then name it at the end of `COLUMN_TYPES`. Compiled code cannot loop over classes, so also add a
line beside each of those for counts in `collapsed.py` and `density.py` of this folder.

Only what users type or read is elsewhere: a flag that names such columns is a field of
`MixtureReader`, and the options that fix its hyperparameters, like its lines of the story, are in
`DPMixture`. Fits that are already saved lack its empty `draw_dims` arrays, which a migration in
`zoo.storage.migrations` must add.
"""

from zoo.families.mixtures.columns.column_type import ColumnType
from zoo.families.mixtures.columns.counts.definition import Counts
from zoo.families.mixtures.columns.levels.definition import Levels
from zoo.families.mixtures.columns.measurements.definition import Measurements

COLUMN_TYPES: tuple[type[ColumnType], ...] = (Measurements, Levels, Counts)
"""In the order of the graph. A column that suits several is taken as the last of them."""
