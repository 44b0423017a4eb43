"""Within each topic, the words that one group of documents uses more than the others do.

The groups share the topics; this only counts the words that were assigned to each. A word that is
used once in a document is often used again, so errors come from the scatter between whole
documents. The log ratios are then shrunk by a mixture of normal priors that is fitted to them all
(Stephens 2017), which leaves nothing standing if the groups do not differ.
"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import ndtr, softmax

from zoo.data.corpus import Corpus
from zoo.families.topics.summaries.assigned import Assigned
from zoo.readers.documents.content import levels_of

_WORDS_OF_A_TOPIC = 100
_LEAST_TOKENS = 5
_PRIOR_SDS = np.array([0.01, 0.25, 0.5, 1, 2])
_PRIOR_COUNTS = np.array([10, 0.25, 0.25, 0.25, 0.25])  # of words with each: most do not differ
_EM_ROUNDS = 200
_LARGEST_LOG_RATIO = 16
_BISECTIONS = 24


def table(corpus: Corpus, topics: xr.Dataset, assigned: Assigned, column: str) -> pd.DataFrame:
    """Return a row for each level and common word of each topic, the clearest first.

    Those on reliable topics come before any others.
    """
    levels, level_of_row = levels_of(corpus, column)
    level_of_whole = np.zeros(assigned.wholes.max() + 1, int)
    level_of_whole[assigned.wholes] = level_of_row[assigned.rows]
    in_level = (level_of_whole == np.arange(len(levels))[:, None]).astype(float)
    whole_of_token = assigned.wholes[assigned.documents]
    phi = topics["phi"].values
    status = topics["status"].values

    sizes = np.bincount(assigned.z[0], minlength=len(phi))
    is_common = (phi * sizes[:, None] >= _LEAST_TOKENS) & (status != "empty")[:, None]
    likeliest = -np.sort(-phi, axis=1)[:, :_WORDS_OF_A_TOPIC][:, -1:]
    cell_topics, cell_words = np.nonzero(is_common & (phi >= likeliest))
    cell_of = np.full(phi.shape, -1, np.int32)
    cell_of[cell_topics, cell_words] = np.arange(len(cell_words))

    def counted(columns: np.ndarray, width: int) -> sparse.csr_array:
        kept = columns >= 0
        entries = np.ones(kept.sum()), (whole_of_token[kept], columns[kept])
        return sparse.csr_array(entries, (len(level_of_whole), width))

    draws = []
    for z in assigned.z:
        counts = counted(cell_of[z, assigned.words], len(cell_words))
        draws.append(_log_ratios(counts, counted(z, len(phi)).toarray(), cell_topics, in_level))
    ratios, variances = np.swapaxes(draws, 0, 1)
    # The scatter of one draw's counts already holds the noise of its assignments.
    variances = variances.mean(axis=0) + ratios.var(axis=0) / len(ratios)

    cells = {"topic": cell_topics + 1, "word": np.array(corpus.words, object)[cell_words]}
    parts = [
        pd.DataFrame({"level": level} | cells | shrunk(ratio, variance))
        for level, ratio, variance in zip(levels, ratios.mean(axis=0), variances, strict=True)
    ]
    frame = pd.concat(parts).set_index("topic")
    frame["status"] = status[frame.index - 1]
    return frame.iloc[np.lexsort((-frame["lower"], frame["status"] != "reliable"))]


def _log_ratios(
    counts: sparse.csr_array, exposures: np.ndarray, cell_topics: np.ndarray, in_level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log of each word's rate in a level over its rate in the rest, and its variance.

    Parameters
    ----------
    counts : (documents, cells)
        A cell is a word in a topic.
    exposures : (documents, topics)
        All the tokens of each topic.
    cell_topics : (cells,)
    in_level : (levels, documents)

    Returns
    -------
    ratio, variance : (levels, cells)
    """
    cells = counts.tocoo()
    crossed = cells.data * exposures[cells.row, cell_topics[cells.col]]
    sides = np.vstack([in_level, 1 - in_level])
    shape = 2, len(in_level), len(cell_topics)  # the level, and the rest
    tokens = (sides @ counts).reshape(shape)
    exposure = (sides @ exposures)[:, cell_topics].reshape(shape) + 1e-9
    rate = (tokens.sum(axis=0) + 0.5) / exposure.sum(axis=0)
    expected = rate * exposure
    # The sum over documents of (count - rate * exposure) ** 2.
    squares = (
        (sides @ counts.power(2)).reshape(shape)
        - 2 * rate * (sides @ sparse.coo_array((crossed, cells.coords), cells.shape)).reshape(shape)
        + rate**2 * (sides @ exposures**2)[:, cell_topics].reshape(shape)
    )
    dispersion = np.maximum(squares.sum(axis=0) / expected.sum(axis=0), 1)
    # Half of a burst is added to each side, so that a word which one side lacks has a ratio.
    added = dispersion / 2
    logs = np.log((tokens + added) / (expected + added))
    # A side's excess may come from a few of its documents, which its own scatter then shows.
    side_dispersion = np.where(tokens > expected, squares / (tokens + added), 0)
    variances = np.maximum(dispersion, side_dispersion) / (tokens + added)
    return logs[0] - logs[1], variances.sum(axis=0)


def shrunk(estimates: np.ndarray, variances: np.ndarray) -> dict[str, np.ndarray]:
    """Return the posterior `mean`, `lower` and `upper`, under a prior fitted to these estimates."""
    totals = variances[:, None] + _PRIOR_SDS**2
    log_likelihoods = -(estimates[:, None] ** 2 / totals + np.log(totals)) / 2
    counts = _PRIOR_COUNTS
    for _ in range(_EM_ROUNDS):
        weights = softmax(log_likelihoods + np.log(counts), axis=1)
        counts = _PRIOR_COUNTS + weights.sum(axis=0)
    kept = _PRIOR_SDS**2 / totals
    means = kept * estimates[:, None]
    sds = np.sqrt(kept * variances[:, None])

    def quantile(probability: float) -> np.ndarray:
        point = np.zeros(len(estimates))
        for halvings in range(1, _BISECTIONS + 1):
            below = np.sum(weights * ndtr((point[:, None] - means) / sds), axis=1)
            point += np.sign(probability - below) * _LARGEST_LOG_RATIO / 2**halvings
        return point

    mean = np.sum(weights * means, axis=1)
    return {"mean": mean, "lower": quantile(0.025), "upper": quantile(0.975)}


def answer(wording: pd.DataFrame, column: str) -> str:
    """Return a sentence on how many words clearly differ, in the reliable topics."""
    clear = wording[(wording["lower"] > 0) & (wording["status"] == "reliable")]
    if clear.empty:
        return f"No word of a reliable topic clearly differs by {column}."
    top = clear.iloc[0]
    return (
        f"Wording differs by {column} in {clear.index.nunique()} of the reliable topics, most "
        f"clearly in topic {top.name}, where {top['level']} has more of '{top['word']}'."
    )
