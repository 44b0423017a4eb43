"""Each architecture's own chain: a Hamiltonian move, and then updates of its scales."""

from collections.abc import Sequence

import numpy as np

from zoo.contract import Kernel, State
from zoo.models.bayesian_mlp import moves
from zoo.models.bayesian_mlp.likelihood import Network
from zoo.models.bayesian_mlp.network import Examples, by_architecture, layer_of_weights
from zoo.numerics.dirichlet import above_zero
from zoo.priors import Prior

_MOST_LEAPS = 128


class NetworkKernel(Kernel):
    """The state holds each network's `position`, as `moves` has it, and its tuned stiffness."""

    def __init__(self, examples: Examples, hidden: tuple[int, ...], scale: Prior | np.ndarray):
        self.networks = {f"position_{h}": Network.of(examples, h) for h in hidden}
        self.layers = {h: layer_of_weights(examples, h) for h in hidden}
        self.log_stiffness = np.array(list(map(moves.first_log_stiffness, self.networks.values())))
        self.prior = moves.ScalePrior.of(scale)
        self.handed = {} if isinstance(scale, Prior) else {"prior_scale": scale}

    def start(self, rng: np.random.Generator, chain: int) -> State:
        state = self.handed | {"log_stiffness": self.log_stiffness.copy(), "warmed": np.zeros(1)}
        given = by_architecture(self.handed.get("prior_scale", 1.0), self.layers)
        for hidden, layers in self.layers.items():
            logs = np.log(given[hidden]) if self.handed else rng.uniform(-1, 2, len(given[hidden]))
            state[f"position_{hidden}"] = np.append(rng.normal(size=len(layers)), logs)
        return state

    def condition(self, state: State, variables: State, rng: np.random.Generator) -> None:
        for h, scales in by_architecture((state | variables)["prior_scale"], self.layers).items():
            standardised = variables[f"weights_{h}"] / scales[self.layers[h]]
            state[f"position_{h}"] = np.append(standardised, np.log(scales))

    def _follow_handed_scales(self, state: State) -> None:
        """NUTS moves the scales with the standardised weights held, as the graph has them."""
        if self.handed:
            for h, scales in by_architecture(state["prior_scale"], self.layers).items():
                state[f"position_{h}"][-len(scales) :] = np.log(scales)

    def _sweep(self, state: State, rng: np.random.Generator) -> np.ndarray:
        """Return each Hamiltonian move's chance of acceptance."""
        self._follow_handed_scales(state)
        chances, prior = np.empty(len(self.networks)), self.prior
        for at, (name, network) in enumerate(self.networks.items()):
            position, stiffness = state[name], np.exp(state["log_stiffness"][at])
            chances[at] = moves.hamiltonian_move(
                network, prior, 1.0, position, stiffness, _MOST_LEAPS, rng
            )
            if not self.handed:
                moves.update_scales(network, prior, position, rng)
                moves.stretch_layers(network, prior, position, rng)
        return chances

    def sweep(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        for _ in range(sweeps):
            self._sweep(state, rng)

    def warm_up(self, state: State, rng: np.random.Generator, sweeps: int) -> None:
        for _ in range(sweeps):
            shortfall = moves.AIMED_ACCEPTANCE - self._sweep(state, rng)
            state["warmed"] += 1
            wanted = state["log_stiffness"] + shortfall * 4 / (state["warmed"] + 10) ** 0.7
            state["log_stiffness"] = np.minimum(wanted, self.log_stiffness + moves.MOST_STIFFENING)

    def draw(self, state: State, rng: np.random.Generator, names: Sequence[str]) -> State:
        self._follow_handed_scales(state)
        drawn, logs = {}, []
        for hidden, layers in self.layers.items():
            position = state[name := f"position_{hidden}"]
            drawn[f"weights_{hidden}"] = moves.weights_at(self.networks[name], position)
            logs.append(position[len(layers) :])
        return drawn | {"prior_scale": above_zero(np.exp(np.concatenate(logs)))}
