"""The `zoo` command: argument parsing and printing, nothing else."""

import logging
import sys

from zoo.cli.commands import zoo
from zoo.cli.printing import NoticeHandler


def main() -> None:
    logger = logging.getLogger("zoo")
    logger.handlers, logger.propagate = [NoticeHandler()], False
    logging.getLogger("zoo.verdict").disabled = True  # the output itself leads with it
    zoo.main(sys.argv[1:], prog_name="zoo")
