"""Small classifying networks, each with one hidden layer or none.

An architecture is a number of hidden units, called `hidden` throughout.

    examples, network                            the inputs, the weights' layout, the class scores
    likelihood, positions, hamiltonian, scales   the compiled moves
    sweeps                                       those moves in turn
    evidence                                     annealed importance sampling, by the same moves
    oracle                                       importance sampling, which uses none of them
    quantities, averaging, checks, plots         what is made of the draws
"""
