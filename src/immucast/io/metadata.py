"""Recognise columns of numbers that describe a sample or its assay, and measure nothing."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Floats, Texts
from immucast.errors import a_few
from immucast.io.identifiers import ID_OR_VISIT, bare_name, id_rank, names_visits
from immucast.io.numbers import matching
from immucast.notes import Note

_NUMBER = r"(id|no|nr|num|number|code|index|#)"
# These are left out whatever they hold.
_ALWAYS = {
    "a read counter's summaries": re.compile(
        r"x?(nofeature|ambiguous|toolowaqual|notaligned|alignmentnotunique)"
        r"|n(unmapped|multimapping|nofeature|ambiguous)"
        r"|unassigned(unmapped|readtype|singleton|mappingquality|chimera|fragmentlength|duplicate"
        r"|multimapping|secondary|nonsplit|nofeatures|overlappinglength|ambiguity)"
    ),
    "an instrument's metadata": re.compile(
        r"(hybcontrol)?normscale.*|anmlfractionused.*|percentdilution|dilutionfactor|rowcheck"
        r"|qc(deviation.*|warning|flag|pass|status)|(inc|det|ext|amp)ctrl\d?|totalevents"
        r"|(lib|library)size|(norm|size)factors?|(total|mapped)reads|sequencingdepth"
    ),
}
# These may also name a measurement, so they are left out only if they hold whole numbers.
_IF_WHOLE = {
    "ids": re.compile(
        r"(lab|laboratory|tube|vial|accession|serial|record|case|study|hospital|chart|biobank"
        rf"|screening|randomi[sz]ation|family|row|line|entry|visit){_NUMBER}"
        r"|accession|barcode(2d)?|rowname|unnamed:\d+|(ext|ssfext)id(entifier)?"
    ),
    "the study's design": re.compile(
        r"(assay|seq|sequencing|study|clinical|processing|extraction|library)?"
        r"(plate|batch|run|site|cent(er|re)|cohort|operator|technician|instrument|scanner|well"
        r"|lane|flowcell|slide|subarray|array|chip|kit|lot|rack|box|cage|replicate|rep|injection)"
        rf"({_NUMBER}|order|position)?|(acquisition|sample)?order|redcaprepeatinstance"
    ),
}
_ANY = "|".join(pattern.pattern for pattern in (*(_ALWAYS | _IF_WHOLE).values(), ID_OR_VISIT))
_BY_ENDING = re.compile(r"(?i:[ _.\-]id)$|[a-z]I[Dd]$|_complete$")  # The last is REDCap's.
FEWEST_ROWS = 10  # In fewer, measurements may count upward by chance.


def find_metadata(names: Sequence[str] | Texts, values: Floats) -> dict[str, str]:
    """Return what each such column holds, by its name. `values` has the rows in their own order."""
    found = {}
    texts = pa.array(np.asarray(names, dtype=str).tolist(), pa.string())
    # Arrow's expressions sift 60,000 names in a tenth of the time of Python's.
    bare = pc.replace_substring_regex(pc.utf8_lower(texts), r"[\s\pZ_.\-]+", "")
    named = matching(bare, f"^({_ANY})$") | matching(texts, _BY_ENDING.pattern)
    for at in np.flatnonzero(named).tolist():
        found[str(names[at])] = _by_name(str(names[at]), values[:, at])
    for at in np.flatnonzero(_may_be_dates(np.fmax.reduce(values))).tolist():
        if are_dates(values[:, at]):
            found[str(names[at])] = "dates"
    if len(values) >= FEWEST_ROWS:
        with np.errstate(invalid="ignore"):  # Values beyond a limit are infinite.
            for at in np.flatnonzero(values[-1] - values[0] == len(values) - 1).tolist():
                if (np.diff(values[:, at]) == 1).all() and not found.get(str(names[at])):
                    found[str(names[at])] = "row numbers"
    return {name: kind for name, kind in found.items() if kind}


def names_design(column: str) -> bool:
    return bool(_IF_WHOLE["the study's design"].fullmatch(bare_name(column)))


def metadata_notes(found: dict[str, str], place: object) -> list[Note]:
    return [
        Note(
            "not-features",
            f"{place}: not used as features, since they hold {kind}: "
            f"{a_few((name for name in found if found[name] == kind), 12)}.",
        )
        for kind in dict.fromkeys(found.values())
    ]


def are_dates(values: Floats) -> bool:
    """Say whether all the numbers read as dates such as 20201215."""
    given = values[~np.isnan(values)]
    if not len(given) or not _may_be_dates(given).all():
        return False
    days = pd.to_datetime(given.astype(int).astype(str), format="%Y%m%d", errors="coerce")
    return bool(days.notna().all()) and len(given) >= 5


def _may_be_dates(values: Floats) -> np.ndarray:
    return (values > 19000000) & (values < 21000000) & (np.round(values) == values)


def _by_name(name: str, values: Floats) -> str:
    whole = np.array_equal(np.round(values), values, equal_nan=True)
    for kind, pattern in (_ALWAYS | _IF_WHOLE).items():
        if pattern.fullmatch(bare_name(name)) and (whole or kind in _ALWAYS):
            return kind
    is_design = names_visits(name) or name.endswith("_complete")
    if not whole or not (is_design or id_rank(name) or _BY_ENDING.search(name)):
        return ""
    return "the study's design" if is_design else "ids"
