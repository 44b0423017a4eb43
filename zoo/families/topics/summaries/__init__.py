"""From the running means of several chains to consensus topics, and what is said of them.

These modules pass around one dataset called `topics`, which is the fit's group of that name. Its
arrays are listed where they are made: in `agreement`, `intervals`, `status`, `families`, `quality`
and `labels`. The other modules only read it.
"""
