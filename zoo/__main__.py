import gc
import io
import sys

from zoo.cli import main


def run() -> None:
    """The `zoo` process."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that lack a character
    # Scanning the libraries' objects for cycles, at import and exit, is a quarter of a short run.
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
