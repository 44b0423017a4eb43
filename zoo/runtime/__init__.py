"""What knows nothing of statistics: processes, Dask, spooling, the compile cache and progress."""
