"""The machinery of each family of models: kernels' moves, and what summaries share."""
