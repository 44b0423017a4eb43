"""Mixtures of Dirichlet-multinomials: groups of counts that fall into kinds.

Each kind has, for each feature, a concentration alpha and a profile beta. Throughout, `log_a` is
log(alpha * beta), with the categories of all the features end to end on its last axis, and `starts`
says where each feature's categories begin and where the last one's end.
"""
