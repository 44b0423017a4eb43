"""Partitions of rows under a stick-breaking prior, whatever the clusters' likelihood."""
