"""Files and objects in memory to validated, labelled data."""
