"""The distribution of utterances given a lexicon, with the speaker's intention summed out."""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from zoo.distributions.compiled import core, differentiable, distribution
from zoo.families.lexicons import likelihood
from zoo.families.lexicons.simulator import simulate_utterances


def utterances(
    name: str, filler: Any, referential: Any, link: Any, *, scenes: np.ndarray, observed: np.ndarray
) -> Any:
    """Add the observed utterances to the open model, given their scenes and their lengths.

    Parameters
    ----------
    name
        The variable's name. Its dimensions are `situation` and `position`.
    filler : (words,)
        Each word's probability as a filler.
    referential
        The probability that a word tries to name an intended object.
    link : (words, objects)
        The lexicon.
    scenes : (situations, places)
        The objects in view, padded with -1.
    observed : (situations, positions)
        The words, padded with -1.
    """
    is_said = (observed >= 0).astype(np.int8)
    return distribution(
        "Utterances",
        name,
        filler,
        referential,
        link,
        pt.as_tensor(scenes),
        pt.as_tensor(is_said),
        logp=_logp,
        random=_random,
        signature="(v),(),(v,o),(k),(n)->(n)",
        dtype="int32",
        observed=observed,
        dims=("situation", "position"),
    )


def _logp(value: Any, filler: Any, referential: Any, link: Any, scenes: Any, is_said: Any) -> Any:
    log_likelihood = differentiable(likelihood.log_likelihood, likelihood.gradient, inputs=2)
    return log_likelihood(
        core(filler, 1),
        core(referential, 0)[None],
        core(link, 2).astype("int8"),
        scenes,
        value.astype("int32"),
    )


def _random(*parameters: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
    filler, referential, link, scenes, is_said = parameters
    return simulate_utterances(
        core(filler, 1), core(np.asarray(referential), 0), core(link, 2), scenes, is_said > 0, rng
    )
