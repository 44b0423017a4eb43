"""The commands. Exit status: 0 done, 1 a bad verdict, 2 bad input, 130 interrupted."""

from zoo.cli.commands import checking, describing, fitting, saved_fits  # noqa: F401 (each adds its own)
from zoo.cli.group import zoo

__all__ = ["zoo"]
