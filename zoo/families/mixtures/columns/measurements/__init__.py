"""Measurements: jointly normal in a component, under a normal-inverse-Wishart prior."""
