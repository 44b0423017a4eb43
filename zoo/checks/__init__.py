"""Judging draws: convergence, and agreement with the exact answer."""
