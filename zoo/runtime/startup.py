"""What must happen before the rest of the package is imported. Importing this does it."""

from zoo.runtime import caching, folders, linking, sources

SOURCE_HASH = sources.package_hash()
"""Of the code that this process runs, which an upgrade on disk does not change."""

folders.replace_unwritable()
caching.install()
linking.install()
