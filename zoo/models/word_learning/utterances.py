"""The distribution of utterances given a lexicon, with the speaker's intention summed out.

The graph and the summary use this. The kernel and the oracle each have their own arithmetic.
"""

from typing import Any

import numpy as np
from numba import njit


@njit(cache=True, error_model="numpy")
def over_intentions(
    filler: np.ndarray,
    referential: float,
    link: np.ndarray,
    scenes: np.ndarray,
    utterances: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each situation's log likelihood, and the chance that each object is intended.

    Then come the log likelihood's slopes: in each token's filler probability, and in `referential`.
    Only objects that a word of the utterance could name are enumerated. The others count by how
    many have some other name, and how many have none.
    """
    names, width, length = link.sum(axis=0), scenes.shape[1], utterances.shape[1]
    logs, by_referential = np.zeros(len(scenes)), np.zeros(len(scenes))
    intended, by_filler = np.zeros(scenes.shape), np.zeros(utterances.shape)
    naming, kinds = np.zeros((width, length)), np.zeros(width, np.int64)
    scale, named, chance = np.zeros(length), np.zeros(length), np.zeros(length)
    for s in range(len(scenes)):
        words, scene = utterances[s], scenes[s]
        said, seen = (words >= 0).sum(), (scene >= 0).sum()
        candidates = others = nameless = 0
        for place in range(seen):
            is_candidate = False
            for t in range(said):
                naming[candidates, t] = link[words[t], scene[place]] / max(1, names[scene[place]])
                is_candidate |= naming[candidates, t] > 0
            if is_candidate:
                kinds[place], candidates = candidates, candidates + 1
            elif names[scene[place]]:
                kinds[place], others = -1, others + 1
            else:
                kinds[place], nameless = -2, nameless + 1
        for t in range(said):  # a typical probability, so that long products do not underflow
            scale[t] = max(filler[words[t]], 1e-300)
            for c in range(candidates):
                scale[t] += referential * naming[c, t] / seen
            logs[s] += np.log(scale[t])
        total = 0.0
        for subset in range(1 << candidates):
            size, named[:] = 0, 0.0
            for c in range(candidates):
                if subset >> c & 1:
                    size += 1
                    for t in range(said):
                        named[t] += naming[c, t]
            for i in range(others + 1):
                for j in range(nameless + 1):
                    each = 1 / max(1, size + i + j)
                    with_name = (size + i) * each
                    share = 1 - referential * with_name
                    weight = _choose(others, i) * _choose(nameless, j)
                    for t in range(said):
                        chance[t] = share * filler[words[t]] + referential * each * named[t]
                        weight *= chance[t] / scale[t]
                    if not weight > 0:
                        continue
                    total += weight
                    for t in range(said):
                        by_filler[s, t] += weight * share / chance[t]
                        slope = each * named[t] - with_name * filler[words[t]]
                        by_referential[s] += weight * slope / chance[t]
                    for place in range(seen):
                        if kinds[place] >= 0:
                            intended[s, place] += weight * (subset >> kinds[place] & 1)
                        else:
                            inside = i / others if kinds[place] == -1 else j / nameless
                            intended[s, place] += weight * inside
        logs[s] += np.log(total / 2.0**seen)
        by_referential[s] /= total
        for place in range(seen):
            intended[s, place] /= total
        for t in range(said):
            by_filler[s, t] /= total
    return logs, intended, by_filler, by_referential


@njit(cache=True)
def _choose(n: int, k: int) -> float:
    ways = 1.0
    for taken in range(k):
        ways *= (n - taken) / (taken + 1)
    return ways


@njit(cache=True)
def _logs(filler: Any, referential: Any, link: Any, scenes: Any, utterances: Any) -> np.ndarray:
    return over_intentions(filler, referential[0], link, scenes, utterances)[0]


@njit(cache=True)
def _gradient(
    cotangent: Any, filler: Any, referential: Any, link: Any, scenes: Any, utterances: Any
) -> tuple[np.ndarray, np.ndarray]:
    found = over_intentions(filler, referential[0], link, scenes, utterances)
    by_word, by_referential = np.zeros(len(filler)), np.zeros(1)
    for s, t in np.ndindex(utterances.shape):  # the padding has a slope of 0
        by_word[utterances[s, t]] += cotangent[s] * found[2][s, t]
    for s in range(len(utterances)):
        by_referential[0] += cotangent[s] * found[3][s]
    return by_word, by_referential


def simulated(
    filler: np.ndarray,
    referential: float,
    link: np.ndarray,
    scenes: np.ndarray,
    is_said: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return utterances drawn as the story tells, with a word wherever `is_said` is true."""
    is_intended = (scenes >= 0) & (rng.random(scenes.shape) < 0.5)
    intentions = np.take_along_axis(scenes, np.argsort(~is_intended, axis=1, kind="stable"), 1)
    rows = np.nonzero(is_said)[0]
    sizes, names = is_intended.sum(axis=1)[rows], link.sum(axis=0, dtype=int)
    meant = intentions[rows, rng.integers(np.maximum(sizes, 1))]
    is_name = (rng.random(len(rows)) < referential) & (sizes > 0) & (names[meant] > 0)
    words, meant = rng.choice(len(filler), len(rows), p=filler / filler.sum()), meant[is_name]
    firsts = np.cumsum(names) - names
    words[is_name] = np.nonzero(link.T)[1][firsts[meant] + rng.integers(names[meant])]
    utterances = np.full(is_said.shape, -1, np.int32)
    utterances[is_said] = words
    return utterances


def utterances(
    name: str, filler: Any, referential: Any, link: Any, scenes: np.ndarray, observed: np.ndarray
) -> Any:
    """Return the observed variable, given the scenes and the utterances' lengths."""
    import pytensor.tensor as pt

    from zoo.distributions.compiled import core, differentiable, distribution

    def logp(value: Any, filler: Any, referential: Any, link: Any, scenes: Any, _: Any) -> Any:
        shared = core(filler, 1), core(referential, 0)[None], core(link, 2).astype("int8")
        return differentiable(_logs, _gradient, inputs=2)(*shared, scenes, value.astype("int32"))

    def random(*parameters: np.ndarray, rng: np.random.Generator, size: Any) -> np.ndarray:
        filler, referential, link, scenes, is_said = parameters
        shared = core(filler, 1), core(np.asarray(referential), 0), core(link, 2)
        return simulated(*shared, scenes, is_said > 0, rng)

    return distribution(
        "Utterances",
        name,
        filler,
        referential,
        link,
        pt.as_tensor(scenes),
        pt.as_tensor((observed >= 0).astype(np.int8)),
        logp=logp,
        random=random,
        signature="(v),(),(v,o),(k),(n)->(n)",
        dtype="int32",
        observed=observed,
        dims=("situation", "position"),
    )
