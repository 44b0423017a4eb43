"""Documents, as text or as counts of words.

`reader` holds the options, and takes a corpus through three steps: `formats` reads every word of
it, `rewording` cuts long documents and joins phrases, and `pruning` drops words.
"""
