"""A sharded fit keeps its corpus on disk, and must read, summarise and save it just the same."""

import errno
import gzip
import io
import shutil
import tempfile
import tracemalloc

import numpy as np
import pytest
import scipy.io
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse

import zoo
from zoo.errors import InputError
from zoo.readers.documents import source as document_source
from zoo.readers.documents import word_counts
from zoo.runtime import spool

WHOLE, SHARDED = zoo.get("lda"), zoo.get("lda", shards=2)
COUNTS = arrays(int, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.integers(0, 3))


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr(spool, "RUN", 8)
    monkeypatch.setattr(word_counts, "BATCH", 8)
    monkeypatch.setattr(document_source, "_LARGE_BYTES", 0)


def ldac(counts):
    rows = ([f"{word}:{n}" for word, n in enumerate(row) if n] for row in counts)
    return "".join(" ".join([str(len(row)), *row]) + "\n" for row in rows)


def matrix_market(matrix):
    scipy.io.mmwrite(file := io.BytesIO(), matrix)
    return file.getvalue().decode()


def uci(counts):
    cells = [f"{d + 1} {w + 1} {counts[d, w]}\n" for d, w in np.argwhere(counts)]
    return "{}\n{}\n{}\n".format(*counts.shape, len(cells)) + "".join(cells)


def text(counts):
    words = np.array([f"é{'zyxwvuts'[at]}" for at in range(counts.shape[1])])
    return "".join(" ".join(np.repeat(words, row)) + "\n" for row in counts)


WRITERS = {
    "a.ldac": ldac,
    "by-word.mtx": lambda counts: matrix_market(sparse.csc_array(counts)),
    "symmetric.mtx": lambda counts: matrix_market(sparse.coo_array(counts @ counts.T)),
    "dense.mtx": matrix_market,
    "docword.txt": uci,
    "lines.txt": text,
}


def outcome(model, path):
    try:
        corpus = model.prepare(path)
    except InputError as error:
        return str(error)
    assert corpus.on_disk == model.is_sharded
    return corpus.to_dataset().to_dict(), corpus.notes


@given(
    counts=COUNTS,
    name=st.sampled_from(list(WRITERS)),
    newline=st.sampled_from(["\n", "\r\n", "\r\r\n", "\r"]),
    around=st.sampled_from(["{}", "\ufeff{}", "\n{}\n \n"]),
    zipped=st.booleans(),
    least=st.integers(1, 2),
)
def test_a_file_that_is_read_in_runs_is_the_same(
    counts, name, newline, around, zipped, least, write, monkeypatch
):
    content = around.format(WRITERS[name](counts)).replace("\n", newline).encode()
    path = write(gzip.compress(content), f"{name}.gz") if zipped else write(content, name)
    expected = outcome(WHOLE.with_options(min_documents=least), path)
    with monkeypatch.context() as patch:
        patch.setattr(spool, "RUN", 8)
        patch.setattr(word_counts, "BATCH", 8)
        patch.setattr(document_source, "_LARGE_BYTES", 0)
        assert outcome(SHARDED.with_options(min_documents=least), path) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ldac", "1 0:1\n" * 30 + "2 0:1\n", "Line 31 announces 2 words"),
        ("a.ldac", "1 0:300000000\n" + "1 1:1\n" * 30 + "1 0:300000000\n", "over the limit"),
        ("docword.txt", "9\n2\n8\n" + "1 1 1\n" * 9, "announces 8 entries, but 9 follow"),
        ("docword.txt", "9\n2\n9\n" + "1 1 1\n" * 8 + "1 3 1\n", "Line 12: Column index"),
        ("a.txt", "one two\n" * 30 + "\0", "NUL bytes"),
    ],
)
def test_a_late_fault_gets_the_same_message(name, content, message, write, short_runs):
    path = write(content, name)
    assert message in outcome(SHARDED, path) == outcome(WHOLE, path)


def test_a_large_file_that_is_not_utf_8_asks_for_its_encoding(write, short_runs):
    path = write("café noir\nthé vert\n".encode("cp1252"), "a.txt")
    assert "--encoding" in outcome(SHARDED, path)
    assert "café" in SHARDED.with_options(encoding="cp1252").prepare(path).words


@pytest.mark.parametrize(
    "options", [{}, {"split": 10, "phrases": True}, {"vocabulary": ("b", "a")}]
)
def test_folders_and_options_read_the_same(options, write, short_runs):
    for number in range(5):
        folder = write("a b tax vote " * (3 + number), f"texts/{number}.txt").parent
    lines = write("doc1 x a b tax\ndoc2 y a vote vote\n", "mallet.txt")
    for path, more in [(folder, {}), (lines, {"text_column": "3"})]:
        sharded, whole = (
            outcome(m.with_options(**options, **more), path) for m in (SHARDED, WHOLE)
        )
        assert sharded == whole and not isinstance(whole, str)


@pytest.mark.parametrize("name", ["a.ldac", "docword.txt", "by-word.mtx"])
def test_reading_takes_less_memory_than_the_counts(name, write, monkeypatch):
    counts = np.random.default_rng(1).integers(1, 3, (500, 300))
    path = write(WRITERS[name](counts), name)
    SHARDED.prepare(write(WRITERS[name](counts[:2]), f"first/{name}"))  # for its imports
    monkeypatch.setattr(spool, "RUN", 2000)
    monkeypatch.setattr(word_counts, "BATCH", 2000)
    monkeypatch.setattr(document_source, "_LARGE_BYTES", 0)
    monkeypatch.setattr(document_source, "_CHARACTERS_SNIFFED", 2000)
    monkeypatch.setattr(zoo.readers.tables.text, "MAX_BYTES", 10_000)  # which limits only a line
    tracemalloc.start()
    try:
        corpus, peak = SHARDED.prepare(path), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.array_equal(corpus.counts.toarray(), counts)
    assert peak < (corpus.counts.data.nbytes + corpus.counts.indices.nbytes) / 3


@given(shape=array_shapes(max_side=12))
def test_blocks_cover_an_array_in_order(shape, short_runs):
    values = np.arange(np.prod(shape)).reshape(shape)
    again = spool.joined((values[at] for at in spool.blocks(shape)), int, on_disk=True)
    assert spool.holds(again[1:]) and not spool.holds(again.copy())
    assert np.array_equal(again, values.ravel())
    assert max(values[at].size for at in spool.blocks(shape)) <= spool.RUN


def test_a_spooled_fit_is_summarised_saved_and_resumed_the_same(tmp_path, monkeypatch):
    counts = np.random.default_rng(1).poisson(0.5, (80, 60))
    counts[[0, 40, -1]] = 0
    model = zoo.get("lda", topics=30, seed_words=["w3,w5"])
    sampling = {"seed": 1, "chains": 2, "cores": 1, "tune": 4, "thin": 1}
    expected = zoo.fit(model, counts, draws=10, **sampling)
    tables, predicted = expected.findings(), expected.predict(counts[:3])
    monkeypatch.setattr(spool, "RUN", 500)  # even, so that the start's random bits are the same

    zoo.fit(model, SHARDED.prepare(counts), draws=5, out=(path := tmp_path / "fit.nc"), **sampling)
    zoo.resume(path, draws=10, cores=1)
    fit = zoo.load(path)
    assert fit.data.on_disk and spool.holds(fit.idata["topics"]["sample_z"].values)
    for group in expected.idata.subtree:
        xr.testing.assert_allclose(fit.idata[group.path].to_dataset(), group.to_dataset())
    with xr.open_datatree(path, engine="h5netcdf") as plain:
        assert plain["topics"]["theta"].equals(fit.idata["topics"]["theta"])
    assert np.allclose(
        fit.predict(counts[:3]).filter(like="topic_"), predicted.filter(like="topic_")
    )
    typical = fit.findings()["typical_documents"]
    assert typical["document"].equals(tables["typical_documents"]["document"])

    before = path.read_bytes()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(9, 9, 0))
    with pytest.raises(InputError, match="TMPDIR"):
        fit.save(path)
    assert path.read_bytes() == before


def test_a_full_temporary_folder_is_a_plain_error(monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    with pytest.raises(InputError, match=r"No space left on device\. Set TMPDIR"):
        SHARDED.prepare(np.eye(3))
