"""Finding readouts in an immunologist's words, among CMI-PB's own names."""

import re

import pytest

from immucast.priors.words import spelling
from immucast.store.layout import ANTIBODIES, GENES, OLINK
from immucast.web import vocabulary
from immucast.web.routes import explore
from immucast.web.search import Catalogue
from tests.longitudinal import loaded, rewrite
from tests.web.site import frame


@pytest.fixture(scope="module")
def catalogue(cmipb_store):
    return Catalogue(cmipb_store)


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("anti-PT IgG", "IgG PT"),
        ("IgG antibodies to pertussis toxin", "IgG PT"),
        ("natural killer", "NK"),
        ("naïve B cells", "Naive B cells"),
        ("regulatory T", "Tregs"),
        ("central memory CD4", "TcmCD4"),
        ("IFN-γ", "IFNG"),
        ("TNF-alpha", "TNF"),
        ("TNF-beta", "LTA"),
        ("IL-8", "CXCL8"),
        ("interleukin 6", "IL6"),
        ("MIP-1a", "CCL3"),
        ("monocites", "Monocytes"),
        ("galectin-9", "LGALS9"),
        ("P01579", "IFNG"),
    ],
)
def test_the_meant_readout_comes_first(catalogue, typed, first):
    assert catalogue.search(typed).listed(0, 1)[0].label == first


def test_an_antigen_finds_its_antibodies_and_t_cells_and_nothing_else(catalogue):
    labels = catalogue.search("pertussis toxin").readouts["label"].to_pylist()
    assert {"IgG PT", "IgE PT", "PT IFNG"} < {*labels}
    assert all("PT" in label.split() for label in labels)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("CD8+ T cells", "CD8Tcells"),
        ("pDCs", "pDC"),
        ("IgG-PT", "IgG PT"),
        ("CD4+CD8+ T cells", "CD4+CD8+ T cells"),
        ("CD3-CD19-", None),  # Not CD3CD19.
        ("Proliferating", None),
        ("monocites", None),
        ("pertussis toxin", None),
        ("IL-8", None),
    ],
)
def test_only_a_whole_name_is_taken_without_asking(catalogue, typed, meant):
    readout, candidates = catalogue.named(typed)
    assert (readout and readout.label) == meant
    assert bool(candidates) == (meant is None)


def test_a_short_word_is_not_looked_for_within_descriptions(catalogue):
    assert {*catalogue.search("IgG PT").readouts["assay"].to_pylist()} == {ANTIBODIES}


def test_no_label_is_taken_for_another(catalogue, cmipb_store):
    for assay in cmipb_store.assays.keys() - {GENES, OLINK}:
        for feature, label in cmipb_store.features(assay)["label"].items():
            readout, candidates = catalogue.named(label)
            assert (assay, feature, label) in ([readout] if readout else candidates)


def test_each_synonym_is_of_a_known_gene_and_hides_no_other(cmipb_store):
    symbols = {spelling(name) for name in cmipb_store.genes()["gene_symbol"].dropna()}
    assert {spelling(name) for name in vocabulary.SYNONYMS["proteins"]} <= symbols
    assert not {name for name, symbol in vocabulary.SYMBOLS.items() if name != symbol} & symbols


def test_a_ratio_is_not_taken_for_its_inverse(one_cohort, tmp_path):
    cells = one_cohort / "2020LD_pbmc_cell_frequency.tsv"
    rewrite(cells, lambda table: table.replace("NK", "CD4/CD8 ratio"))
    catalogue = Catalogue(loaded(one_cohort, tmp_path / "store"))
    assert catalogue.named("cd4:cd8 ratio")[0].label == "CD4/CD8 ratio"
    readout, candidates = catalogue.named("CD8/CD4 ratio")
    assert readout is None and candidates[0].label == "CD4/CD8 ratio"


def test_the_pages_of_results_hold_each_readout_once(client, monkeypatch):
    monkeypatch.setattr(explore, "RESULTS_SHOWN", 7)
    address, listed = ["/explore?q=ig"], []
    while address:
        text = client.get(address[0].replace("&amp;", "&")).text
        listed += re.findall(r"<td><code>(.*?)</code>", text)
        address = re.findall(r'rel="next" href="(.*?)"', text)
    assert len(listed) > 14 and listed == frame(client.get("/explore.csv?q=ig"))["feature"].tolist()
    assert listed[-1] in client.get("/explore?q=ig&page=999").text
