"""Labels, names, families, wording, correlations and the choice of how many topics to fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from benchmarks.recovery_topics import Design, planted
from tests.helpers import CASES, QUICK
from tests.models.lda.helpers import passing_through
from zoo.data.columns import Columns
from zoo.families.topics import choosing
from zoo.families.topics.summaries import correlations, labels, wording

SHORT = {"seed": 1, "cores": 1, "chains": 4, "tune": 100, "draws": 16, "thin": 2}
THEMES = "abcde"


@pytest.fixture(scope="module")
def fit():
    """Five themes. The left says a0 for a1, b and c go together, and words come in bursts."""
    rng = np.random.default_rng(1)
    rows = []
    for row in range(400):
        side = ("left", "right")[row % 2]
        sizes = rng.gamma(0.3, size=5)
        sizes[1:3] += rng.gamma(0.2)
        sizes[3] *= 3 if side == "left" else 1  # more of a topic is no difference in its wording
        words = []
        for theme, count in zip(THEMES, rng.multinomial(50, sizes / sizes.sum()), strict=True):
            weights = np.full(10, 1.0)
            if theme == "a":
                weights[:2] = (1.7, 0.3) if side == "left" else (0.3, 1.7)
            words += [f"{theme}{n}" for n in rng.choice(10, count, p=rng.dirichlet(2 * weights))]
        rows.append({"side": side, "day": row, "text": " ".join(words)})
    model = zoo.get("lda", topics=5, content="side", covariates="spline(day)")
    return zoo.fit(model, pd.DataFrame(rows), **SHORT)


def number_of(fit, theme):
    frex = fit.findings()["topics"]["frex"]
    return frex.index[frex.str.startswith(theme)].item()


def test_frex_passes_over_common_words_and_lucky_rare_ones():
    common, own, rare, unused = [500, 500], [300, 10], [2, 0], [0, 0]
    counts = np.transpose([common, own, rare, unused, [40, 20], [30, 20], [20, 362]])
    best = labels.frex(counts / counts.sum(axis=1, keepdims=True), counts.sum(axis=0))
    assert best[0, 0] == 1 and 2 not in best[0, :3] and 3 not in best


def test_wording_finds_the_planted_words_and_no_others(fit):
    table = fit.findings()["wording"]
    clear = table[table["lower"] > 0]
    assert set(zip(clear["level"], clear["word"], strict=True)) == {("left", "a0"), ("right", "a1")}
    assert set(clear.index) == {number_of(fit, "a")}
    assert (clear["lower"] < np.log(1.7 / 0.3)).all() and (clear["upper"] > np.log(1.7 / 0.3)).all()
    assert "Wording differs by side in 1 of" in fit.diagnose().answer


def test_shuffled_groups_show_no_wording(fit):
    rng = np.random.default_rng(1)
    for _ in range(5):
        cells = fit.data.others.cells
        data = replace(fit.data, others=Columns({**cells, "side": rng.permutation(cells["side"])}))
        summary = fit.model.summary(fit.model, data, fit.idata)
        assert (summary._wording["lower"] < 0).all()
    assert "No word clearly" in summary.plots()["wording"]().axes[0].texts[0].get_text()


@given(st.lists(st.tuples(st.floats(-8, 8), st.floats(1e-4, 10)), min_size=1, max_size=20))
def test_shrinking_moves_towards_zero(pairs):
    estimates, variances = np.transpose(pairs)
    result = wording.shrunk(estimates, variances)
    assert (abs(result["mean"]) <= abs(estimates) + 1e-9).all()
    assert (result["mean"] * estimates >= 0).all() and (result["lower"] < result["upper"]).all()


@pytest.mark.parametrize("column", ["sid", "same", "id"])
def test_a_useless_content_column_is_refused_before_sampling(column):
    table = pd.DataFrame({"side": ["l", "r"] * 15, "same": "x", "id": range(30), "text": "a b c"})
    with pytest.raises(zoo.InputError, match=r"side|2 to 20 groups"):
        zoo.get("lda", content=column).prepare(table)


def test_topics_that_go_together_have_the_one_high_correlation(fit):
    table = fit.findings()["topic_correlations"]
    top = table.reset_index().iloc[0]
    assert {top["topic"], top["other"]} == {number_of(fit, "b"), number_of(fit, "c")}
    assert top["lower"] > 0 and top["mean"] > table["upper"].iloc[1:].max() and len(table) == 10


@pytest.mark.parametrize("alpha", [[2, 1, 0.5], [3, 1, 0.5, 0.2, 0.1]])
def test_dirichlet_shares_have_no_excess_correlation(alpha):
    count = 40_000
    theta = np.random.default_rng(1).dirichlet(alpha, count)
    excess, plain = correlations.correlations(theta, np.full(count, 1 / count))
    assert abs(excess[np.triu_indices(len(alpha), 1)]).max() < 4 / np.sqrt(count)
    assert plain == pytest.approx(np.corrcoef(theta.T)) and plain[0, 1] < -0.5


def test_names_reach_tables_pictures_and_files(fit, cli, write, tmp_path):
    fit.save(saved := tmp_path / "fit.nc")
    names = write('topic,name\n2,"=Tax, $5 <b>"\n', "tables/topics.csv")
    assert cli("export", saved, names.parent, "--topic-names", names, "--overwrite").status == 2
    assert cli("export", saved, tmp_path / "out", "--topic-names", names).status == 0
    for table in ("topics", "effects", "wording", "top_words", "topic_correlations"):
        assert "'=Tax, $5 <b>" in (tmp_path / "out" / f"{table}.csv").read_text()
    named = fit.with_topic_names(names)
    for name, figure in named.plot("topics", "stability", "correlations", "effects").items():
        texts = [text.get_text() for text in figure.findobj(lambda it: hasattr(it, "get_text"))]
        assert any(r"=Tax, \$5 <b>" in text for text in texts), name
    assert "name" not in fit.findings()["topics"]
    named.save(saved)
    assert zoo.load(saved).findings()["topics"].loc[2, "name"] == "=Tax, $5 <b>"


@pytest.mark.parametrize("text", ["A\n\nB, C\n", "1: A\n3: B, C", "topic\tname\n3\tB, C\n1\tA\n"])
def test_names_may_be_lines(fit, write, text):
    named = fit.with_topic_names(write(text, "names.txt"))
    assert list(named.summarised.topics["name"].values) == ["A", "", "B, C", "", ""]


@pytest.mark.parametrize("text", ["topic,name\n6,A", "topic,name\n1,A\n1,B", "a,b\n1,A", ""])
def test_bad_names_are_refused(fit, write, text):
    with pytest.raises(zoo.InputError):
        fit.with_topic_names(write(text))


def test_text_needs_no_covariates_and_may_be_just_beyond_the_dates(fit, caplog):
    text = "a0 a2 a3 a4 a5 a6"
    alone = fit.predict([text])
    assert alone["main_topic"].item() == number_of(fit, "a") and "day" in alone.attrs["note"]
    for row in ({"text": text}, {}):
        last, beyond = (fit.predict(row | {"day": day}).select_dtypes(float) for day in (399, 420))
        pd.testing.assert_frame_equal(last, beyond)
    assert "just beyond" in caplog.text
    with pytest.raises(zoo.InputError, match="known only from 0 to 399"):
        fit.predict({"text": text, "day": 500})


def test_topics_that_chains_divide_differently_are_a_reliable_family():
    model = zoo.get("lda", topics=5, alpha=0.01, eta=0.01)
    corpus = model.prepare([list(words * 10) for words in ("abcd", "efgh", "ijkl", "mnop")] * 5)
    words = corpus.tokens()[1]

    def chain(first_words, others):
        return [np.array([*first_words, *others])[words]] * 16

    whole = np.repeat([2, 3, 4], 4)
    apart = chain([0, 0, 1, 1], whole)
    # With a to d as one topic, a chain has a topic to spare, and splits another theme.
    merged = [chain([0] * 4, np.where(np.arange(12) == n, 1, whole)) for n in (0, 4, 8, 9)]
    fit = passing_through(model, corpus, [apart] * 6 + merged)
    found = fit.findings()
    topics = found["topics"]
    halves = topics.index[topics["words"].str[0].isin(list("abcd"))]
    [name] = found["families"].index
    assert name == "+".join(map(str, halves)) and "unstable" in set(topics["status"][halves])
    assert found["families"].loc[name, "share"] == pytest.approx(0.25, abs=0.01)
    assert f"as a whole, though some chains merge them: {name}" in fit.diagnose().answer
    assert "not to be interpreted" not in fit.diagnose().answer


def trial(reliable, unstable, empty=0, *, too_few=False):
    return choosing.Trial(reliable, unstable, empty, 1, 0, 0, too_few)


@pytest.mark.parametrize(
    ("outcomes", "chosen"),
    [
        ({5: trial(3, 0, 2)}, 3),
        ({5: trial(5, 0, too_few=True), 10: trial(2, 8, too_few=True), 20: trial(13, 0, 7)}, 13),
        ({5: trial(4, 1), 10: trial(7, 2, 1), 7: trial(7, 0)}, 7),
        ({5: trial(5, 0), 10: trial(9, 1), 20: trial(13, 7), 13: trial(10, 3)}, 10),
    ],
)
def test_the_search_fits_what_it_needs_and_no_more(outcomes, chosen):
    assert choosing.search(outcomes.__getitem__, 2, 1000) == (chosen, outcomes)


def test_auto_finds_planted_topics_and_is_saved_as_a_number(tmp_path):
    counts = planted(Design(3, 3, 100), np.random.default_rng(1))[0]
    model = zoo.get("lda", topics="auto")
    zoo.fit(model, counts, out=tmp_path / "fit.nc", **SHORT | {"tune": 300})
    fit = zoo.load(tmp_path / "fit.nc")
    assert fit.model.topics == 3 and "auto chose 3" in fit.data.notes[-1]
    for refusing in (zoo.exact, zoo.simulate):
        with pytest.raises(zoo.InputError, match="only for fitting"):
            refusing(model, CASES / "tiny.ldac")


def test_compare_recommends_by_reliable_topics_and_draws(cli, write, tmp_path):
    corpus = zoo.get("lda").prepare(
        planted(Design(3, 3, 130, background=0), np.random.default_rng(1))[0]
    )
    flags = [f"--{name}={value}" for name, value in SHORT.items()]
    command = "compare", "lda", write(corpus.to_text(), "texts.txt"), "--over=topics=2,3,8", *flags
    result = cli(*command, "--plot", tmp_path / "k.svg")
    assert "Recommended: topics 3," in result.out and "Trying topics 8: 3 of 3" in result.err
    assert "exclusivity" in result.out and "coherence" in (tmp_path / "k.svg").read_text()
    assert cli(*command, "--plot", tmp_path / "k.svg").status == 2
    spare = zoo.compare("lda", corpus, over={"topics": [2, 8]}, **SHORT).attrs
    assert spare["recommended"] == "8" and "are enough" in spare["rule"]
    assert spare["recommended_edge"] is None


def test_a_fit_without_topics_takes_no_names():
    with pytest.raises(zoo.InputError, match="has topics"):
        zoo.fit("dirichlet-multinomial", **QUICK).with_topic_names(["A"])
