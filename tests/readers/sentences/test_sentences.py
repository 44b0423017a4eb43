import pytest

import zoo

CHAT = """@UTF8
@Begin
@Participants:\tCHI Target_Child, MOT Mother
@ID:\teng|Test|CHI|||||Target_Child|||
@ID:\teng|Test|MOT|||||Mother|||
*MOT:\t&-um <the cat> [//] the dog's barking .
%mor:\tdet:art|the n|dog~aux|be&3S part|bark-PRESP .
*MOT:\tthree words here .
%mor:\tn|word .
*CHI:\tdog .
%mor:\tn|dog .
*MOT:\toh can you see ?
%mor:\tco|oh mod|can pro:per|you v|see ?
@End
"""
CONLLU = """# speaker_role = Father
1-2\tdogs'll\t_\t_\t_\t_\t_\t_\t_\t_
1\tdogs\tdog\tNOUN\tNNS\t_\t3\tnsubj\t_\t_
2\t'll\twill\tAUX\tMD\t_\t3\taux\t_\t_
2.1\tgo\tgo\tVERB\tVB\t_\t_\t_\t_\t_
3\tbark\tbark\tVERB\tVB\t_\t0\troot\t_\t_
4\t.\t.\tPUNCT\t.\t_\t3\tpunct\t_\t_

# speaker_role = Target_Child
1\tdog\tdog\tNOUN\tNN\t_\t0\troot\t_\t_"""


def read(source, **options):
    found = zoo.get("grammar-selection", **options).reader.read_sentences(source)
    return {" ".join(sentence): n for sentence, n in found.counts.items()}, " ".join(found.notes)


def test_chat_with_a_tier_out_of_line(write):
    for text in (CHAT, CHAT.replace("\n", "\r\n")):
        sentences, notes = read(write(text, "talk.cha"))
        assert sentences == {"det n aux part": 1, "aux pro vi": 1}
        assert "talk.cha: skipped line 8" in notes
    assert read(write(CHAT, "talk.cha"), speakers="target_child")[0] == {"n": 1}


def test_conllu_keeps_ordinary_words(write):
    path = write(CONLLU, "talk.conllu")
    assert read(path)[0] == {"n aux vi": 1}
    assert read(path, speakers="all", categories="none")[0] == {"NOUN AUX VERB": 1, "NOUN": 1}
    own = write("NOUN,thing\nAUX -\nVERB/VB\tbare\n", "map.txt")
    assert read(path, categories=own)[0] == {"thing bare": 1}


HEAD = CHAT[: CHAT.index("*MOT")]
IN_BOTH_STYLES = {
    "pro aux det n": (
        "it's a train",
        "pro:per|it~cop|be&3S det:art|a n|train",
        "pron|it-Prs-Nom-S3~aux|be-Fin-Ind-Pres-S3 det|a-Ind-Art noun|train",
    ),
    "wh aux pro part": (
        "what is he eating",
        "pro:int|what aux|be&3S pro:sub|he part|eat-PRESP",
        "pron|what-Int-S1 aux|be-Fin-Ind-Pres-S3 pron|he-Prs-Nom-S3 verb|eat-Part-Pres-S",
    ),
    "wh aux pro vi to vi": (
        "where do you want to go",
        "adv:int|where mod|do pro:per|you v|want inf|to v|go",
        "adv|where aux|do-Fin-Ind-Pres-S2 pron|you-Prs-Nom-S2 verb|want-Fin-Ind-Pres-S2 part|to "
        "verb|go-Inf-S",
    ),
    "det n comp v v": (
        "your dog that barked sleeps",
        "det:poss|your n|dog pro:rel|that v|bark-PAST v|sleep-3S",
        "pron|your-Prs-Gen-S2 noun|dog pron|that-Rel-S1 verb|bark-Fin-Ind-Past-S3 "
        "verb|sleep-Fin-Ind-Pres-S3",
    ),
}


@pytest.mark.parametrize(("at", "style"), [(1, "MOR style"), (2, "Universal Dependencies style")])
def test_both_styles_of_mor_give_the_same_categories(write, at, style):
    lines = [f"*MOT:\t{tiers[0]} .\n%mor:\t{tiers[at]} .\n" for tiers in IN_BOTH_STYLES.values()]
    path = write(f"{HEAD}{''.join(lines)}@End\n", "talk.cha")
    sentences, notes = read(path)
    assert list(sentences) == list(IN_BOTH_STYLES)
    assert notes == "These categories never occur: adj, conj, prep, prop."
    assert style in zoo.get("grammar-selection").reader.read_sentences(path).reading


def test_conllu_features_stand_in_for_penn_tags(write):
    words = [
        ("who", "who", "PRON", "PronType=Int"),
        ("wants", "want", "VERB", "Mood=Ind|Number=Sing|Person=3|Tense=Pres|VerbForm=Fin"),
        ("to", "to", "PART", "_"),
        ("see", "see", "VERB", "VerbForm=Inf"),
        ("his", "he", "PRON", "Poss=Yes|PronType=Prs"),
        ("broken", "break", "VERB", "Tense=Past|VerbForm=Part"),
        ("wug", "wug", "NONCE", "_"),
    ]
    lines = ["{}\t{}\t{}\t{}\t_\t{}\t_\t_\t_\t_".format(n, *w) for n, w in enumerate(words, 1)]
    sentences, notes = read(write("\n".join(lines), "talk.conllu"))
    assert list(sentences) == ["wh v to vi det part NONCE"] and "do not list: NONCE" in notes


def test_lines_tables_and_lists(write):
    for source in [
        write("\ufeffn  v\r\n\r\ndet n v\r\n n v", "lines.txt"),
        write("count\ttags\n2\tn v\n1\tdet n v\n", "types.tsv"),
        write("Sentence;N\nn v;2,0\ndet n v;1\nnever;0\n", "types.csv"),
        [["n", "v"], "det n v", ("n", "v")],
        {"n v": 2, "det n v": 1},
    ]:
        assert read(source)[0] == {"n v": 2, "det n v": 1}


def test_the_real_transcripts(real_data):
    sentences, notes = read(real_data / "speech/adam-chat/adam55.cha")
    assert "skipped line 5656" in notes and "Kept tags" not in notes
    assert sentences["wh aux pro"] > 0
