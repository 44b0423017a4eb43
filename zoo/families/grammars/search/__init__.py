"""The search for good grammars of each type. From the top down:

=========== ==================================================================================
`best`      Runs several restarts, and chooses a level's candidates from what they found
`restart`   One seeded restart: climbs in three families of grammars, on ever more sentences
`starts`    The grammars from which climbs begin
`climb`     Iterated local search within one family
`proposals` Which edits to try
`edits`     Merging, splitting, folding and inlining non-terminals
`draft`     A grammar under construction, which forecasts an edit's gain without parsing
`growth`    Prices new rules
`pruning`   Fits the rule probabilities, and drops the rules that do not pay
`training`  The sentences, in the forms that those need
=========== ==================================================================================
"""
