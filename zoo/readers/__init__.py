"""Files, as people save them, to labelled arrays."""
