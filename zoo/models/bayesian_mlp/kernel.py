"""The Gibbs sampler: for each architecture, a Hamiltonian move and then updates of its scales."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from zoo.contract import Kernel, State
from zoo.data.cases import Cases
from zoo.families.networks.evidence import pilot_run
from zoo.families.networks.examples import Examples
from zoo.families.networks.hamiltonian import MAX_STIFFENING, TARGET_ACCEPTANCE, first_log_stiffness
from zoo.families.networks.likelihood import Network
from zoo.families.networks.network import by_architecture, layer_names, layer_of_weights
from zoo.families.networks.positions import weights_at
from zoo.families.networks.sweeps import sweep_network
from zoo.numerics.dirichlet import above_zero
from zoo.priors import Priors

_STEPS_TO_A_START = 200


class NetworkKernel(Kernel[Any, Cases]):
    """Samples each architecture apart from the others. Warm-up tunes each one's step sizes."""

    def __init__(self, model: Any, data: Cases, priors: Priors):
        super().__init__(model, data, priors)
        examples = Examples.of(data)
        self.networks = {hidden: Network.of(examples, hidden) for hidden in model.architectures}
        self.layers = {hidden: layer_of_weights(examples, hidden) for hidden in self.networks}
        self.first_log_stiffness = np.array(list(map(first_log_stiffness, self.networks.values())))
        self.prior = priors["prior_scale"].compiled
        self.state_arrays = {
            "log_stiffness": "(architectures,): the tuned curvature, which sets the step sizes.",
            "warmed": "(1,): the number of warm-up sweeps so far.",
        } | {
            f"position_{hidden}": "(weights + layers,): standardised weights, then log scales."
            for hidden in self.networks
        }

    def start(self, rng: np.random.Generator, chain: int) -> State:
        """Anneal each network from a random position.

        Many rows would at once shrink the scales of random weights to nearly 0, and the warm-up
        would then tune the steps for a network that predicts nothing.
        """
        state = self.priors.fixed
        state["log_stiffness"] = np.empty(len(self.networks))
        state["warmed"] = np.zeros(1)
        for index, (hidden, network) in enumerate(self.networks.items()):
            if self.prior.is_learned:
                log_scales = rng.uniform(-1, 2, len(layer_names(hidden)))
            else:
                log_scales = np.log(self._scales(state)[hidden])
            position = np.append(rng.normal(size=len(self.layers[hidden])), log_scales)
            by_power = pilot_run(network, self.prior, position, _STEPS_TO_A_START, rng)
            state[f"position_{hidden}"] = position
            state["log_stiffness"][index] = by_power[-1]
        return state

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        for hidden, scales in self._scales(state | variables).items():
            standardised = variables[f"weights_{hidden}"] / scales[self.layers[hidden]]
            state[f"position_{hidden}"] = np.append(standardised, np.log(scales))

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        for _ in range(sweeps):
            self._sweep(state, rng)

    def warm_up(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        """Sweep, and tune the stiffness toward the target acceptance by ever smaller changes."""
        for _ in range(sweeps):
            shortfall = TARGET_ACCEPTANCE - self._sweep(state, rng)
            state["warmed"] += 1
            tuned = state["log_stiffness"] + shortfall * 4 / (state["warmed"] + 10) ** 0.7
            state["log_stiffness"] = np.minimum(tuned, self.first_log_stiffness + MAX_STIFFENING)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        self._follow_given_scales(state)
        variables = {}
        log_scales = []
        for hidden, network in self.networks.items():
            position = state[f"position_{hidden}"]
            variables[f"weights_{hidden}"] = weights_at(network, position)
            log_scales.append(position[len(self.layers[hidden]) :])
        return variables | {"prior_scale": above_zero(np.exp(np.concatenate(log_scales)))}

    def _sweep(self, state: State, rng: np.random.Generator) -> np.ndarray:
        """Sweep once, and return the probability of acceptance of each Hamiltonian move."""
        self._follow_given_scales(state)
        acceptances = np.empty(len(self.networks))
        for index, (hidden, network) in enumerate(self.networks.items()):
            position = state[f"position_{hidden}"]
            stiffness = np.exp(state["log_stiffness"][[index]])
            [acceptances[index]], _ = sweep_network(
                network, self.prior, position, np.ones(1), stiffness, is_annealing=False, rng=rng
            )
        return acceptances

    def _scales(self, arrays: State) -> dict[int, np.ndarray]:
        return by_architecture(arrays["prior_scale"], self.networks)

    def _follow_given_scales(self, state: State) -> None:
        """Copy into the positions any scales that this kernel does not update.

        NUTS may have moved them. It does so with the standardised weights held, so those stay.
        """
        if not self.prior.is_learned:
            for hidden, scales in self._scales(state).items():
                state[f"position_{hidden}"][-len(scales) :] = np.log(scales)
