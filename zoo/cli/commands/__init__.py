"""The commands. Exit status: 0 done, 1 a bad verdict, 2 bad input, 130 interrupted."""

# Importing each of these adds its commands to the group.
from zoo.cli.commands import checking, describing, fitting, saved_fits  # noqa: F401
from zoo.cli.group import zoo

__all__ = ["zoo"]
