import functools
import hashlib
import http.server
import json
import tarfile
import threading
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import zoo
from zoo import datasets

TEXTS = ["Cat, cat; dog!", "tax cat"]
COUNTS = [[2, 1, 0], [1, 0, 1]]


def read(source, **options):
    return zoo.get("lda", **options).prepare(source)


def test_one_corpus_from_every_kind_of_text(write):
    frame = pd.DataFrame({"id": ["a", "b"], "Body": TEXTS})
    write(TEXTS[1], "folder/b.TXT")
    for source in [
        write("\ufeff" + "\r\n".join(TEXTS) + "\r\n\r\n", "lines.txt"),
        write(TEXTS[0], "folder/a.txt").parent,
        write("My texts\n" + frame.to_csv(index=False, sep=";"), "texts.csv"),
        write(frame[["Body"]].to_csv(index=False), "alone.csv"),
        write("\n".join(json.dumps({"text": text, "n": 1}) for text in TEXTS), "texts.jsonl"),
        write("doc,cat,dog,tax\na,2,1,0\nb,1,0,1\n", "matrix.csv"),
        frame,
        frame["Body"],
        [["cat", "dog", "cat"], ["tax", "cat"]],
    ]:
        corpus = read(source)
        assert (corpus.words, corpus.counts.toarray().tolist()) == (("cat", "dog", "tax"), COUNTS)


def test_words_are_split_and_normalised_as_unicode_says():
    corpus = read(["किताब पानी", "我 爱 猫", "café " + unicodedata.normalize("NFD", "Café")])
    assert (corpus.size, len(corpus.words)) == (7, 6)
    assert read(["The U.S. doesn\u2019t"]).words == ("doesn't", "the", "u.s.")


def test_text_is_pruned_with_a_report_and_counts_only_when_asked():
    texts = [f"the cat and a dog of 1999 in rare{n}" for n in range(100)]
    corpus = read(texts)
    assert corpus.words == ("cat", "dog")
    assert [note.split()[1] for note in corpus.notes] == ["5", "1", "100"]
    assert len(read(texts, stop_words="none", min_documents=1).words) == 107
    tokens = [text.split() for text in texts]
    assert len(read(tokens).words) == 108
    assert len(read(tokens, max_share=0.5).words) == 100


@given(arrays(np.int64, (3, 4), elements=st.integers(0, 9)).filter(np.any), st.randoms())
def test_one_matrix_in_every_format_with_its_last_word_unused(write, counts, random):
    cells = [f"{d + 1} {w + 1} {counts[d, w]}\n" for d, w in np.argwhere(counts)]
    random.shuffle(cells)
    rows = [[f"{w}:{n}" for w, n in enumerate(row) if n] for row in counts]
    banner = "%%MatrixMarket matrix coordinate integer general\n% made by a test\n"
    padded = np.pad(counts, [(0, 0), (0, 1)])
    for source in [
        write(f"{banner}3 5 {len(cells)}\n" + "".join(cells), "counts.mtx"),
        write(f"3\n5\n{len(cells)}\n" + "".join(cells), "docword.txt"),
        write("".join(f"{len(row)} {' '.join(row)}\n" for row in rows), "counts.dat"),
        sparse.coo_array(padded),
    ]:
        corpus = read(source, vocabulary=write("a\nb\nc\nd\ne\n", "words"))
        assert (corpus.words, corpus.counts.toarray().tolist()) == (tuple("abcde"), padded.tolist())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.mtx", "%%MatrixMarket matrix coordinate real general\n%\n2 2 3\n1 1 1\n", "Line 3 ann"),
        ("a.txt", "2\n2\n5\n1 1 1\n2 2 1\n", "Line 3 announces 5 entries"),
        ("a.txt", "2\n2\n2\n1 1 1\n2 3 1\n", "Line 5: Column index.*2 by 2, end on line 3"),
        ("a.txt", "2\n2\n2\n0 1 1\n2 2 1\n", "Line 4: Row index"),
        ("a.ldac", "1 0:1\n3 0:1 1:2\n", "Line 2 announces 3 words"),
        ("a.ldac", "2 0:1 1:0.5\n", "Line 1: a count"),
        ("a.ldac", "2 0:1 1:400000000\n1 0:400000000\n", "limit"),
        ("a.jsonl", '{"text": "a b"}\n{"text": \n', "Line 2"),
        ("a.csv", "one,two\nsome words,other words\n", "--text-column"),
        ("a.csv", "text\nwell, cats chase dogs\nyes, birds fly high\n", "header has one column"),
        ("a.csv", "cats chase dogs\nbirds fly high\n", "looks like a document"),
        ("a.txt", "\n", "fewer than two words"),
    ],
)
def test_refusals_name_the_cause(write, name, text, message):
    with pytest.raises(zoo.InputError, match=message):
        read(write(text, name))


@pytest.fixture
def served_ap(tmp_path, write, monkeypatch):
    """The `ap` entry, pointed at a tiny archive on a loopback server."""
    with tarfile.open(archive := tmp_path / "ap.tgz", "w:gz") as tar:
        tar.add(write("2 0:2 1:1\n", "ap.dat"), "ap/ap.dat")
        tar.add(write("cat\ndog\n", "vocab.txt"), "ap/vocab.txt")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        entry = replace(
            datasets.get("ap"),
            base_url=f"http://127.0.0.1:{server.server_port}/",
            downloads={"ap.tgz": hashlib.sha256(archive.read_bytes()).hexdigest()},
        )
        monkeypatch.setitem(datasets.catalogue(), "ap", entry)
        monkeypatch.setenv("ZOO_DOWNLOADS", str(tmp_path / "downloads"))
        yield archive
        server.shutdown()


def test_a_data_set_is_downloaded_on_request(served_ap, cli):
    assert "zoo data get ap" in cli("fit", "lda", "ap").err
    assert cli("data", "get", "ap", "--json").json["present"]
    assert read("ap").words == ("cat", "dog")


def test_a_download_with_the_wrong_checksum_is_refused(served_ap, cli):
    served_ap.write_bytes(b"something else")
    status, _, err = cli("data", "get", "ap")
    assert status == 2 and "SHA256" in err
    assert not datasets.get("ap").is_present()
