"""Any table, as a grid of cells."""
