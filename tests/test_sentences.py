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
    found = zoo.get("grammar-selection", **options).read_sentences(source)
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
