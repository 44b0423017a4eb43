"""Array machinery that models share."""

from zoo.support import caching

caching.install()  # before any kernel is defined
