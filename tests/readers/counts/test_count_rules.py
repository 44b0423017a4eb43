"""Each rule by which a table of counts is interpreted."""

import numpy as np
import pytest

from tests.readers.grids import grid
from zoo import InputError
from zoo.readers.counts import layouts, roles


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("bag,red,blue/a,3,4/b,5,1", "wide"),
        ("bag,colour/a,red/a,blue", "observations"),
        ("colour,bag/red,1/red,2/blue,1", "observations"),
        ("bag,colour,count/a,red,3/a,blue,4", "long"),
        ("Beutel,Farbe,Menge/a,rot,3/a,blau,4", "long"),
        ("bag,face,count/a,1,3/a,2,9/b,1,5/b,2,1", "long"),
        ("bag,hits,n/a,1,30/b,2,90", "wide"),
    ],
)
def test_layout_of(text, layout):
    assert layouts.layout_of(grid(text), None) == layout


@pytest.mark.parametrize(
    ("rule", "yes", "no"),
    [
        (lambda table: roles.tell_rows_apart(table.columns), "x,y/a,u/a,v", "x,y/a,u/a,u"),
        (lambda table: roles.are_crossed(table.columns), "x,y/a,u/a,v/b,u", "x,y/a,u/b,v"),
        (lambda table: roles.is_measured(table, *table.columns), "x/0.5/1.5/2", "x/0.5/1/2"),
        (lambda table: roles.is_share(table, *table.columns), "p,n/25,1/75,3", "p,n/30,1/70,3"),
        (lambda table: roles.rises_like_labels(table, *table.columns), "x/5/10/15", "x/5/10/12"),
        (roles.row_label, "x,y,z/3,ant,4/5,bee,1", "x,y,z/3,7,4/1,2,1"),
    ],
)
def test_a_rule_tells_two_tables_apart(rule, yes, no):
    assert rule(grid(yes)) and not rule(grid(no))


@pytest.mark.parametrize(
    ("text", "name"), [("x,n,y/a,1,7/b,3,2", "n"), ("x,y,z/a,1,25/b,3,75", "y")]
)
def test_count_column(text, name):
    assert layouts.count_column(grid(text), None).name == name


@pytest.mark.parametrize(
    ("cells", "why"),
    [("pqrs", "differs in every row"), ("pppp", "the same"), ("ppqq", "describes")],
)
def test_why_not_labels(cells, why):
    table = grid("bag,colour,z,n/a,u,{},3/a,v,{},4/b,u,{},5/b,v,{},1".format(*cells))
    assert why in layouts.why_not_labels(table, table.column("z"), table.column("n"))


@pytest.mark.parametrize(("header", "name"), [("x,y", "x"), ("colour,bag", "bag")])
def test_group_among(header, name):
    table = grid(f"{header}/u,a/u,b/v,a")
    assert layouts.group_among(table, table.columns).name == name


@pytest.mark.parametrize(
    ("name", "cells", "outcome"),
    [
        ("z", "u v u", "words are not counts"),
        ("z", "0.76 0.29 0.36", "fractions"),
        ("id", "7 3 9", "ids are not counts"),
        ("z", "76 29 36", "could be the mean or a percentage"),
        ("z", "2019 2001 2010", "could be years"),
        ("z", "101 102 103", "could be ids"),
        ("z", "20240105 20240311 20240312", "could be dates"),
        ("age", "31 45 22", "could be a fact"),
    ],
)
def test_what_is_not_counts(name, cells, outcome):
    table = grid("red,blue,{}/13,4,{}/5,12,{}/9,16,{}".format(name, *cells.split()))
    try:
        roles.keep_only_counts(table, [None])
    except InputError as question:
        table.notes.append(str(question))
    assert outcome in table.all_notes()[0]


def test_trials_are_steadier_than_counts():
    successes = np.array([2, 9, 5, 14])
    assert roles.behave_like_trials(np.array([20, 20, 19, 20]), successes)
    assert not roles.behave_like_trials(np.array([20, 55, 31, 90]), successes)
