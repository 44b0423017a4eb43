"""What a model is. docs/adding-a-model.md walks through writing one.

A `Model` is a set of options and a PyMC graph, which is its definition. It names its parts:

=========== ========================================================== ==================
Part        Job                                                        If it is left out
=========== ========================================================== ==================
`Reader`    Turns a file into `Data`                                   (required)
`Kernel`    Samples the graph's posterior, faster than NUTS            NUTS samples it
`Oracle`    Computes that posterior, so that samplers can be checked   No exact answer
`Summary`   Turns draws into tables, pictures and predictions          Only the quantities
=========== ========================================================== ==================
"""

from zoo.contract.data import Data, Reader, announced
from zoo.contract.declaration import Hyperparameters
from zoo.contract.hyperparameter import Hyperparameter
from zoo.contract.kernel import CollapsedKernel, Generators, Kernel, Sampler, Schedule, State
from zoo.contract.model import Case, Fitter, Info, Model
from zoo.contract.oracle import Oracle
from zoo.contract.plates import Node
from zoo.contract.summary import Plots, Summary

__all__ = [
    "Case",
    "CollapsedKernel",
    "Data",
    "Fitter",
    "Generators",
    "Hyperparameter",
    "Hyperparameters",
    "Info",
    "Kernel",
    "Model",
    "Node",
    "Oracle",
    "Plots",
    "Reader",
    "Sampler",
    "Schedule",
    "State",
    "Summary",
    "announced",
]
