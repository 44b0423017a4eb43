"""`lda --shards`, without a cluster."""

import pickle
import sys

import numpy as np
import pytest

import zoo
from tests.helpers import CASES
from zoo.families.topics.sampling import starting
from zoo.families.topics.sampling.eta import JumpingEtaUpdate
from zoo.runtime import team

TINY = CASES / "tiny.ldac"
MANY_WORDS = CASES / "many-words.ldac"


def in_this_process(kernel):
    """Give a sharded kernel shards that are not on workers, as the tests of clusters have them."""
    hosts = [team._Host() for _ in range(kernel.team.size)]
    for number, host in enumerate(hosts):
        host.hold(pickle.dumps(kernel.team.member(number)))
    kernel.team._exchange = lambda message, only=None: [
        host.call(message) for number, host in enumerate(hosts) if only in (None, number)
    ]
    return [host.member for host in hosts]


def after_sweeps(kernel, sweeps):
    rng = np.random.default_rng(1)
    state = kernel.start(rng, 0)
    records = []
    for count in sweeps:
        kernel.sweep(state, rng, count)
        records.append(kernel.record(state, rng))
    return kernel.snapshot(state), records, rng.random()


def test_shards_draw_what_threads_do(monkeypatch):
    corpus = zoo.get("lda").prepare()
    monkeypatch.setattr(starting, "HELD_SWEEPS_IF_LARGE", 2)
    threaded = zoo.get("lda", threads=3).kernel_for(corpus)
    sharded = zoo.get("lda", shards=3).kernel_for(corpus)
    sizes = [len(shard.documents.words) for shard in in_this_process(sharded)]
    assert sizes == pytest.approx([corpus.size / 3] * 3, rel=0.01)
    assert not sharded.tokens.by_word.size
    np.testing.assert_equal(after_sweeps(sharded, [6]), after_sweeps(threaded, [6]))


def test_shards_jump_as_threads_do():
    model = zoo.get("lda", topics=3, shards=2)
    corpus = model.prepare(MANY_WORDS)
    sharded = model.kernel_for(corpus)
    threaded = zoo.get("lda", topics=3, threads=1).kernel_for(corpus)
    assert len(in_this_process(sharded)) == 2
    assert isinstance(sharded.eta_update, JumpingEtaUpdate)
    sweeps = [5, 3, 9, 3]
    np.testing.assert_equal(after_sweeps(sharded, sweeps), after_sweeps(threaded, sweeps))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["fit", "--covariates=year"], "--covariates cannot be sharded"),
        (["fit", "--sampler=nuts"], "NUTS cannot be sharded"),
        (["fit", "--hyperprior=eta=half-normal(1)"], "half-normal(1) cannot be sharded"),
        (["calibrate", "--cores=1"], "Calibration cannot be sharded"),
        (["fit"], "--shards needs Dask"),
    ],
)
def test_what_cannot_be_sharded_is_refused(flags, message, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = cli(flags[0], "lda", TINY, "--topics=2", "--shards=2", *flags[1:])
    assert status == 2 and message in " ".join(err.split())


def test_a_users_own_sampling_cannot_be_sharded():
    model = zoo.get("lda", topics=2, shards=2)
    with pytest.raises(zoo.InputError, match="use threads"):
        model.kernel_for(model.prepare(TINY)).start(np.random.default_rng(1), 0)
