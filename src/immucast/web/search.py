"""Finding a gene, protein, antibody or cell type by what an immunologist calls it."""

from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from immucast.arrays import Ints
from immucast.errors import DataError
from immucast.priors.matching import same_spelling
from immucast.priors.words import spelling, split_words
from immucast.store.layout import SHORT_NAMES, unversioned
from immucast.store.store import Store
from immucast.web import vocabulary

MOST_WORDS, CANDIDATES = 8, 12
MOST_WORDED = 5_000  # A larger assay, such as a genome, is taken to list symbols.
LIKENESS = 0.8
SAME_NAME, SAME_TERMS, REORDERED, ALL_TERMS, BEGUN, WITHIN, DESCRIBED, NO_MATCH = range(8)


class NamedReadout(NamedTuple):
    assay: str
    feature: str
    label: str

    @property
    def address(self) -> str:
        return f"{self.assay}:{self.feature}"


class Found(NamedTuple):
    """The `places` of matches among all readouts, best first, with each one's `closeness`.

    A `correction` was searched for in place of a misspelt text.
    """

    among: pa.Table
    places: Ints
    closeness: Ints
    correction: str = ""

    @property
    def readouts(self) -> pa.Table:
        return self.among.take(self.places)

    def listed(self, start: int, count: int) -> list[NamedReadout]:
        rows = self.among.take(self.places[start : start + count])
        return [NamedReadout(**row) for row in rows.to_pylist()]


def full_names(view: Store) -> dict[str, str]:
    """Return the proteins' names by their id, where the store has them."""
    table = view.stream("protein").read_pandas() if "protein" in view.tables else pd.DataFrame()
    return dict(table.reindex(columns=["protein_id", "protein_name"]).dropna().to_numpy())


def starts(text: str) -> list[str]:
    """Return a text's words, each after a space, so that they match only where a word begins."""
    return [f" {word.text}" for word in split_words(text)]


def index_of(assay: str, labels: pd.Series, described: Callable[[str, str], str]) -> pd.DataFrame:
    """List an assay's readouts with the forms in which they are searched.

    `name` and `id` are spellings, and `text` is both without signs. `terms` stand between spaces.
    """
    features, texts = labels.index.tolist(), labels.tolist()
    names = [str(same_spelling(text) or "") for text in texts]
    if len(labels) > MOST_WORDED:
        terms = [vocabulary.SYMBOLS.get(name, name) for name in names]
    else:
        terms = [" ".join(vocabulary.terms(text)) for text in texts]
    columns = {
        "feature": features,
        "label": texts,
        "name": names,
        "id": [same_spelling(feature) or "" for feature in features],
        "terms": [f" {text} " for text in terms],
        "about": ["".join(starts(text)) for text in map(described, features, texts)],
    }
    table = pd.DataFrame(columns, dtype="str").assign(assay=assay)
    return table.assign(
        text=(table["name"] + " " + table["id"]).str.replace("[+-]", "", regex=True)
    )


class Catalogue:
    """Every assay's features, those with short labels first."""

    def __init__(self, view: Store) -> None:
        self.view = view
        self._labels = {name: view.features(name)["label"] for name in view.assays}
        self.sizes = {name: len(labels) for name, labels in self._labels.items()}
        self._full_names = full_names(view)
        assays = self._labels.items() or [("", pd.Series([]))]
        table = pd.concat(index_of(*assay, self.described) for assay in assays)
        table = table.sort_values("name", key=lambda names: names.str.len(), kind="stable")
        self._index = pa.Table.from_pandas(table, preserve_index=False).combine_chunks()
        worded = table[table["assay"].map(self.sizes) <= MOST_WORDED]
        others = [name for names in vocabulary.OTHER_NAMES.values() for name in names]
        text = " ".join(
            [
                *worded["label"],
                *worded["terms"],
                *others,
                *self._full_names.values(),
                *vocabulary.SHORTENED,
            ]
        )
        self._words = sorted({word.text for word in split_words(text) if word.text.isalpha()})

    def described(self, feature: str, label: str) -> str:
        """Return a readout's usual and full names, if they are known."""
        return ", ".join(
            filter(None, [*vocabulary.also_called(label), self._full_names.get(feature)])
        )

    def search(self, text: str, assay: str = "") -> Found:
        """Return the readouts that a text may mean. If there is none, try to mend its spelling."""
        assay = assay and self.view.assay(assay).name
        words = text.split()[:MOST_WORDS]
        if len((found := self._match(words, assay)).places):
            return found
        mended = [self._mended(word) for word in words]
        return self._match(mended, assay)._replace(correction=" ".join(mended))

    def _mended(self, word: str) -> str:
        # Another digit or sign makes another readout, not a slip.
        close = word.isalpha() and get_close_matches(spelling(word), self._words, 1, LIKENESS)
        return close[0] if close else word

    def _match(self, words: list[str], assay: str) -> Found:
        text = " ".join(map(unversioned, words))
        name, terms = same_spelling(text) or text, vocabulary.terms(text) or (text,)
        pieces = [spelling(word) or word for word in text.split()] or [""]
        index, in_order = self._index, f" {' '.join(terms)} "

        def holding(column: str, parts: list[str]) -> pa.ChunkedArray:
            tests = [pc.match_substring(index[column], part) for part in parts[: 2 * MOST_WORDS]]
            return reduce(pc.and_, tests)

        has_terms = holding("terms", [f" {term} " for term in terms])
        is_as_long = pc.equal(pc.binary_length(index["terms"]), len(in_order.encode()))
        tests = {
            SAME_NAME: pc.or_(pc.equal(index["name"], name), pc.equal(index["id"], name)),
            SAME_TERMS: pc.equal(index["terms"], in_order),
            REORDERED: pc.and_(has_terms, is_as_long),
            ALL_TERMS: has_terms,
            BEGUN: pc.starts_with(index["text"], "".join(pieces)),
            WITHIN: holding("text", pieces),
            DESCRIBED: holding("about", starts(text) or [in_order]),
        }
        ranks = np.array([*tests, NO_MATCH], np.int8)
        closest = pc.case_when(pc.make_struct(*tests.values()), *ranks)
        if assay:
            closest = pc.if_else(pc.equal(index["assay"], assay), closest, NO_MATCH)
        places = np.flatnonzero((closest := closest.to_numpy()) < NO_MATCH)
        closeness = closest[places]
        order = np.argsort(closeness, kind="stable")
        return Found(index.select(NamedReadout._fields), places[order], closeness[order])

    def readout(self, assay: str, name: str) -> NamedReadout:
        """Return an assay's readout by its id, or by any spelling that the store knows."""
        assay = self.view.assay(assay).name
        if (feature := self.view.find(assay, name)) is None:
            raise DataError(f"{self.view.assay(assay).title} has no readout {name!r}.")
        return NamedReadout(assay, feature, self._labels[assay][feature])

    def find(self, assay: str, name: str) -> NamedReadout | None:
        with suppress(DataError):
            return self.readout(assay, name)
        return None

    def shortest_name(self, readout: NamedReadout) -> str:
        """Return the plainest text that `named` takes for this readout."""
        short = {table: name for name, table in SHORT_NAMES.items()}.get(
            readout.assay, readout.assay
        )
        texts = (readout.label, f"{short}:{readout.label}")
        return next((text for text in texts if self.named(text)[0] == readout), readout.address)

    def named(self, text: str) -> tuple[NamedReadout | None, list[NamedReadout]]:
        """Return the one readout that `assay:feature` or a whole name stands for, or candidates.

        A part of a name is never enough, nor are its terms in another order, as in a ratio. An
        antigen alone may mean the antibodies to it as well as the T cells that it stimulates.
        """
        assay, _, feature = text.partition(":")
        if feature and (readout := self.find(assay, feature)):
            return readout, []
        found = self.search(text)
        candidates = found.listed(0, CANDIDATES)
        if found.correction or (len(candidates) > 1 and vocabulary.is_antigen(text)):
            return None, candidates
        whole = int(np.sum(found.closeness <= SAME_TERMS))
        if whole and (whole == 1 or found.closeness[0] < found.closeness[1]):
            return candidates[0], []
        return None, candidates[:whole] or candidates
