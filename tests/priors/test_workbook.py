import numpy as np
import pandas as pd
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from immucast.priors.experts import convene
from immucast.priors.matching import FeatureIndex
from immucast.priors.opinions import read_opinions
from immucast.priors.workbook import write_workbook

CELLS = ["cMCs", "CD45RA+Tregs", "CD45RA-Tregs", "CD3+/CD4+", "=B cells", "7", "cluster 12", "NA"]
STIMULI = ["unstim", "LPS", "lps", "IFNa10", "IFNa100", "PMA/iono", "drug [X]", "Reasons", "x" * 40]
MARKERS = ["STAT1", "pSTAT1", "p38", "CD69", "IFNg", "frequency", "score", "total"]
NAMES = st.builds(
    str.join,
    st.sampled_from("|_."),
    st.tuples(*map(st.sampled_from, (CELLS, STIMULI, MARKERS))),
)


@settings(max_examples=30, phases=[Phase.generate])
@given(st.dictionaries(NAMES, st.sampled_from([np.nan, 0, 0.3, 1]), max_size=25))
def test_whatever_is_entered_in_a_workbook_reads_back_on_its_own_feature(tmp_path_factory, scores):
    scores = pd.Series(scores | {"pDCs|CpG|pS6": 1.0})
    entered = pd.DataFrame({"feature": scores.index, "prior": scores, "recognised": scores.notna()})
    index, path = FeatureIndex(scores.index.tolist()), tmp_path_factory.mktemp("book") / "ana.xlsx"
    write_workbook(index, path, entered.assign(reason="none"))
    assert_array_equal(convene(read_opinions(path), index).scores, [scores])
