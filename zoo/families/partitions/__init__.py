"""Partitions of rows into clusters, whatever the rows hold."""
