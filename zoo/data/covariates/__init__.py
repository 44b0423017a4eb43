"""Facts about each group or document, and the formulas that make them a design matrix."""
