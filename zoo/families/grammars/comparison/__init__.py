"""Weighs candidate grammars by prior times evidence, and says which type wins.

================== ========================================================================
`scores`           A candidate's row of figures, where its evidence can be found exactly
`estimates`        The same where it cannot, and any doubts about such estimates
`evidence`         The two estimators: annealed importance sampling, and bridge sampling
`decision`         Whether the best type's lead is beyond doubt
`tables`, `plots`  The scores, set out for a reader
================== ========================================================================
"""
