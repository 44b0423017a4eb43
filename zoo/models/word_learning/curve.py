"""The learning curve: what is known after the first few situations.

Each point is a fit of its own to the situations so far. It knows nothing of the later ones, not
even how many words and objects they will bring.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from zoo.data.situations import Situations
from zoo.errors import InputError, listed
from zoo.families.lexicons import choices, packed, scoring
from zoo.findings import Concern, Table
from zoo.models.word_learning.kernel import LexiconKernel
from zoo.numerics.draws import batch_error, batches

_CHAINS = 4
_TUNE = 300
_THIN = 5
# The chains add this many draws each, again and again, until they agree or the rounds run out.
_DRAWS_PER_ROUND = 250
_MAX_ROUNDS = 4
_MAX_R_HAT = 1.05
_IN_DOUBT = (0.1, 0.95)
_MIN_PROBABILITY_LISTED = 0.1


def refuse_impossible(sizes: Sequence[int], data: Situations) -> None:
    """Raise an `InputError` unless there is something to fit at each point."""
    if max(sizes) > len(data.rows):
        raise InputError(
            f"--curve asks for {max(sizes):,} situations, but the data have {len(data.rows):,}."
        )
    if (data.scenes[: min(sizes)] < 0).all():
        raise InputError(
            f"No object is in view in the first {min(sizes):,} situation(s). Start --curve later."
        )


def estimated(model: Any, data: Situations, rng: np.random.Generator) -> xr.Dataset:
    """Return each link's probability, and the figures of the table, at each of `model.curve`."""
    sizes = sorted(set(model.curve))
    said, seen = data.as_lists()
    points = []
    for size in sizes:
        so_far = Situations.of(data.rows[:size], said[:size], seen[:size])
        point = _point(model, replace(so_far, gold=data.gold), data.objects, rng)
        points.append(point.reindex(word=list(data.words), object=list(data.objects)))
    return xr.concat(points, "situations").assign_coords(situations=sizes)


def _point(
    model: Any, so_far: Situations, all_objects: Sequence[str], rng: np.random.Generator
) -> xr.Dataset:
    draws, r_hat = _sampled(LexiconKernel(model, so_far, model.priors(so_far)), rng)
    probability = packed.link_estimates(draws, so_far.shape)["probability"]
    figures: dict[str, Any] = {"links": np.sum(probability > 0.5)}
    if so_far.gold:
        accuracy = _accuracy(np.concatenate(draws), so_far, all_objects)
        deviations = (accuracy[batch].mean() - accuracy.mean() for batch in batches(len(accuracy)))
        figures["F"] = scoring.scores(so_far, probability)["F"].iloc[0]
        figures["accuracy"] = accuracy.mean()
        figures["mcse"] = batch_error(deviations)
    return xr.Dataset(
        figures | {"r_hat": r_hat, "probability": (("word", "object"), probability)},
        {"word": list(so_far.words), "object": list(so_far.objects)},
    )


def _sampled(kernel: LexiconKernel, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Return packed lexicons of shape (chains, draws, bytes), and their worst R-hat."""
    states = [kernel.start(rng, chain) for chain in range(_CHAINS)]
    chains: list[list[np.ndarray]] = [[] for _ in states]
    for state in states:
        kernel.warm_up(state, rng, _TUNE)
    for _ in range(_MAX_ROUNDS):
        for state, chain in zip(states, chains, strict=True):
            for _ in range(_DRAWS_PER_ROUND):
                kernel.sweep(state, rng, _THIN)
                chain.append(kernel.record(state, rng)["packed_link"])
        draws = np.array(chains)
        r_hat = _worst_r_hat(draws)
        if r_hat <= _MAX_R_HAT:
            break
    return draws, r_hat


def _worst_r_hat(draws: np.ndarray) -> float:
    """Return the largest split R-hat among the number of links and each link that is in doubt."""
    from arviz_stats.base import array_stats

    probability = packed.frequencies(np.concatenate(draws))
    places = np.flatnonzero((_IN_DOUBT[0] < probability) & (probability < _IN_DOUBT[1]))
    quantities = [np.bitwise_count(draws).sum(axis=2), *np.moveaxis(packed.at(draws, places), 2, 0)]
    varying = [values.astype(float) for values in quantities if np.ptp(values)]
    with np.errstate(divide="ignore"):  # chains that are stuck apart have an infinite R-hat
        r_hats = [float(array_stats.rhat(values, method="split")) for values in varying]
    return max(r_hats, default=1.0)


def _accuracy(draws: np.ndarray, so_far: Situations, all_objects: Sequence[str]) -> np.ndarray:
    """Return, for each packed lexicon, the share of gold words for which it picks a gold object."""
    gold = set(so_far.gold)
    words = sorted({word for word, _ in gold})
    offers = choices.offers_in([(word, all_objects) for word in words], so_far)
    is_right = np.array([(word, obj) in gold for word in words for obj in all_objects])
    lexicons = (packed.unpacked(draw, so_far.shape) for draw in draws)
    n_right = [choices.probabilities(link, offers)[is_right].sum() for link in lexicons]
    return np.array(n_right) / len(words)


def figures_of(curve: xr.Dataset) -> pd.DataFrame:
    """Return a row for each point of the curve."""
    return curve.drop_dims(["word", "object"]).to_dataframe()


def tables(curve: xr.Dataset) -> list[Table]:
    """Return the curve, and the lexicon at each of its points."""
    note = "Each row is a fit to the first situations alone; links counts those above 0.5."
    if "accuracy" in curve:
        note += (
            " Accuracy is the estimated share of gold words that are matched rightly in a forced "
            "choice among all the objects, and mcse is its Monte Carlo error."
        )
    else:
        note += " Give --gold for the accuracy."
    links = curve["probability"].to_dataframe()
    links = links[links["probability"] >= _MIN_PROBABILITY_LISTED]
    links = links.sort_values(["situations", "probability"], ascending=[True, False])
    return [
        Table("learning_curve", "Learning curve", figures_of(curve), note),
        Table(
            "curve_lexicon",
            "The lexicon along the curve",
            links,
            f"The estimated probability of each link, from {_MIN_PROBABILITY_LISTED} up.",
            rows_shown=0 if "accuracy" in curve else 12,
        ),
    ]


def concerns(curve: xr.Dataset) -> list[Concern]:
    """Say at which points the chains disagree."""
    unsettled = curve["situations"].values[curve["r_hat"].values > _MAX_R_HAT]
    if not len(unsettled):
        return []
    message = (
        f"The learning curve's chains disagree after {listed(map(str, unsettled))} situations, so "
        "those points may be wrong. Leave them out of --curve, and fit that many rows by "
        "themselves, which lets the chains run longer."
    )
    return [Concern(message, fails=True, longer_helps=False)]
