"""Groups: sets of a mixture's components that no real valley of the density separates.

A Dirichlet process fits a skewed, flat or curved group by tiling it with normals, so its components
are not the groups that a user asks for (Hennig 2010). Groups are a function of the draws, and the
sampler knows nothing of them. They are found in three steps:

============ =======================================================================================
`space`      Each component becomes a normal in the few directions along which components differ.
`saddles`    Between neighbouring components, the lowest density on the ridge that links them.
`joining`    Components are joined from the highest saddle down, except across real valleys.
============ =======================================================================================

`doubts` puts the less certain results into words.
"""
