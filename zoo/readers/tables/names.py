"""What the name of a column or a row hints at.

Each function says whether a whole name matches, in any case. A hint picks among readings that the
cells allow, or prompts a question.
"""

import re
from collections.abc import Callable


def _hint(pattern: str) -> Callable[[str], bool]:
    compiled = re.compile(pattern, re.I)
    return lambda name: bool(compiled.fullmatch(name.rstrip(":.")))


_ID = (
    r"#|unnamed: \d+|(.*[ _.-])?id|id[ _.-].*|(?-i:.*[a-z]I[dD])|subj(ect)?|participant"
    r"|(ncbi)?tax(on)?id"
)
_TOTAL = (
    r"((grand|row|column|col|sub)[ _-]?)?(total(s|e|es)?|totaal|totalt|sum|summe|suma|summa|somme)"
    r"|total[ _].*|.* total|all|overall|margin|(ins)?gesamt|razem|итого|всего|合计|合計|总计|σ"
)
_COUNT = r"counts?|n|freq|frequency|tally|tokens|occurrences|anzahl|häufigkeit|effectif|frecuencia"

# Columns that say which row, or which group, this is. The empty name counts as a label's.
is_id = _hint(_ID)
is_group = _hint(rf"{_ID}|group|bag|kind")
is_label = _hint(
    rf"|{_ID}|(.*[ _.-])?(index|idx|nr|number)|(group|bag|row|subject|participant|experiment|trial"
    r"|item|case|study|site|sample|doc|document|year|month|week|day|wave|block|school|clinic"
    r"|session|batch|unit|urn|jar|box|kind|object|label|name|title)s?([ _.]?no)?"
)
is_key = _hint(
    r"(.*[ _.-])?id|id[ _.-].*|(?-i:.*[a-z]I[dD])|name|label|key"
    r"|(sample|subj(ect)?|participant|doc(ument)?|file|group|bag)([ _.-]?(id|name|no|nr|number))?"
)

# Rows and columns that are computed from the others.
is_total = _hint(_TOTAL)
is_summary = _hint(
    rf"{_TOTAL}|mean|average|avg|median|s\.?d|st(d|andard)?[ ._]*(dev(iation)?)?|mittel(wert)?"
)
is_statistic = _hint(r"min(imum)?|max(imum)?|n|count|m|sem?|var(iance)?")

# Columns of a table of counts.
is_count = _hint(_COUNT)
is_trials = _hint(
    rf"{_COUNT}|{_TOTAL}|(.*[ _.]|n)?(trials|attempts|tested|size|total|enrolled|exposed)"
    r"|number|.*[._]tot|out[ _]of|at[ _.-]?(bats|risk)|ab|patients|visitors|impressions|recipients"
    r"|versuche|stichprobe|essais|ensayos|intentos"
)
is_category = _hint(r"category|value|outcome|response|colou?r|face|rating|score|term|word|token")

# Numbers that are no counts: what was measured in one observation, and facts about a group.
is_measure = _hint(r"rt|(reaction|response)?[ _]?time|latency|age|score|rating|year")
is_date = _hint(r"(.*[ _.-])?(date|day|datum|fecha|time|collected|sampled)([ _.-].*)?|.*date")
is_fact = _hint(
    r"(.*[ _.])?(age|year|month|week|date|weight|height|length|depth|elevation|altitude|ph|bmi"
    r"|temp(erature)?|dose|income|latitude|longitude|salinity|moisture|replicate)([ _.(].*)?"
)
is_weight = _hint(r"freq(uency)?|count|wt|weights|multiplicity")

# Columns of text.
is_remarks = _hint(r"(note|remark|comment)s?")
is_text = _hint(r"text|body|content|document|abstract")
is_references = _hint(r"(cited[ _])?references|cr|bibliography|affiliations|authors?([ _].*)?")
is_word = _hint(r"(term|word|token|lemma|feature)s?")
is_sentence = _hint(r"sentences?|tags|text|utterance|categories")

# Tables from ecology and sequencing, which often have their groups in columns.
is_lineage = _hint(r"taxonomy|lineage|kingdom|phylum")
is_taxon = _hint(r"#?(otu|asv|feature|taxon|taxa|species|genus)s?([ _.]?id)?")
