"""Which terms a page explains, and where: each once, under the first text that uses it."""

import re
from collections.abc import Mapping


class Glossary:
    """Follows one page from top to bottom, and gives each term's meaning the first time only.

    A term is found as whole words, singular or plural, and in any case unless it is all capitals.
    """

    def __init__(self, meanings: Mapping[str, str]) -> None:
        self.unexplained = dict(meanings)
        # The longest goes first, so that "balanced accuracy" does not also count as "accuracy".
        self.terms = sorted(meanings, key=len, reverse=True)
        spellings = (
            f"({re.escape(term)})" if term.isupper() else f"((?i:{re.escape(term)}))"
            for term in self.terms
        )
        self.pattern = re.compile(rf"(?<!\w)(?:{'|'.join(spellings)})s?(?!\w)")

    def first_used(self, *texts: str) -> dict[str, str]:
        """Return the meanings of the terms that these texts use and no earlier one did."""
        found = self.pattern.finditer("\n".join(texts))
        used = (self.terms[one.lastindex - 1] for one in found if one.lastindex)
        return {term: self.unexplained.pop(term) for term in used if term in self.unexplained}
