import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import zoo
from zoo.data.situations import Situations
from zoo.readers import situations

HEADER = "utterance,objects\n"


def read(source, **options):
    return zoo.get("word-learning", **options).prepare(source)


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "look it's a ball,BALL DOG\nthe dog,DOG\n",
        HEADER + '"Look, it\u2019s a BALL!","BALL, DOG"\n"the ""dog"".",dog\n',
        HEADER + "look it's a ball,\"['BALL', 'DOG']\"\nthe dog,['DOG']\nNA,BALL\n",
        "Session 1\n\nid;Objects;Utterance\n1;BALL|DOG|BALL;look it's a ball\n2;DOG;the  dog\n",
    ],
)
def test_one_table_however_it_is_typed(text, write):
    said, seen = read(write(text)).as_lists()
    assert said == [["look", "it's", "a", "ball"], ["the", "dog"]]
    assert seen == [["BALL", "DOG"], ["DOG"]]


def test_names_with_spaces_lists_and_empty_cells(write):
    data = read(write(HEADER + "na,teddy bear; cup\n,cup\nhi,teddy bear\nbye,\n"))
    assert data.as_lists()[1] == [["teddy bear", "cup"], ["teddy bear"], []]
    assert data.rows == ("1", "3", "4") and len(data.notes) == 2
    assert read(write(data.to_text())).same_observations(data)
    new = zoo.get("word-learning").reader.read_new(write(HEADER + "oh,Teddy Bear\n"), data)
    assert new.objects == data.objects and new.words == (*data.words, "oh")

    lists = pd.DataFrame({"said": [["New York", "!"]], "seen": [["a map"]]})
    data = read(lists, utterance_column="said", objects_column="seen")
    assert data.as_lists() == ([["New York", "!"]], [["a map"]])
    assert "as one object" in read(write(HEADER + "a,X;Y\nb,X Y\n")).notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,objects\nhi,X\n", "no column 'utterance'.*--utterance-column"),
        (HEADER + "hi,\nho,\n", "No situation has an object"),
        (HEADER + "a,X Y\nb,Y Z\nc,W; V\n", "Row 4.*more rows have only spaces"),
        (HEADER + "!,X\n", "holds no words"),
        (HEADER + "hi,X\nho,#REF!\n", "Row 3, column 'objects'"),
        (HEADER + "hi,X\n" + "la " * 101 + ",X\n", "Row 3.*limit of 100 words"),
        (HEADER + "hi," + " ".join("ABCDEFGHIJKLMNOPQ"), "Row 2.*limit of 16 objects"),
        (HEADER + "".join(f"w{n},O{n}\n" for n in range(800)), "500,000 possible links"),
    ],
    ids=range(8),
)
def test_refusals(text, message, write):
    with pytest.raises(zoo.InputError, match=message):
        read(write(text))


@pytest.mark.parametrize(
    ("cell", "words"),
    [("Look,it's... a BALL!", ["look", "it's", "a", "ball"]), ("NA", []), ("na", ["na"])],
)
def test_words_in_a_cell(cell, words):
    assert situations.words_in(cell) == words


def test_a_space_splits_objects_unless_punctuation_does_or_the_name_is_known():
    assert situations.objects_in("toy car", is_punctuated=False) == ["toy", "car"]
    assert situations.objects_in("toy  car; 'cup'", is_punctuated=True) == ["toy car", "cup"]
    assert situations.objects_in("Toy car", {"toy car"}, is_punctuated=False) == ["Toy car"]
    assert situations.objects_in("None", is_punctuated=False) == []


def test_a_column_is_punctuated_if_any_row_is_and_few_have_only_spaces():
    def has_punctuation(*cells):
        grid = situations.SituationReader().read_grid({"objects": cells})
        return situations.has_punctuation(grid, grid.column("objects"))

    assert has_punctuation("X; Y", "toy car", "Z") and not has_punctuation("X Y", "Z")
    with pytest.raises(zoo.InputError, match="more rows have only spaces"):
        has_punctuation("X; Y", "X Z", "Y Z")


def test_a_name_that_is_made_of_other_names():
    assert situations.made_of_other_names(["X", "y", "toy car", "X Y"]) == "X Y"
    assert situations.made_of_other_names(["toy", "toy car"]) is None


WORDS = st.lists(st.sampled_from(["a", "ball", "猫", "=1", "it's", "7"]), min_size=1, max_size=5)
THINGS = st.lists(st.sampled_from(["X", "toy car", "=A", "É", "3"]), min_size=1, unique=True)


@given(st.lists(st.tuples(WORDS, THINGS), min_size=1, max_size=6))
def test_situations_survive_text_and_saving(write, rows):
    data = Situations.of(list(map(str, range(len(rows)))), *zip(*rows, strict=True))
    assert read(write(data.to_text())).same_observations(data)
    assert Situations.from_dataset(data.to_dataset()).same_observations(data)
