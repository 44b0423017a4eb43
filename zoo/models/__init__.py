"""One folder for each model; the registry reads `MODEL` from its `model.py`."""
