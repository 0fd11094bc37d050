"""The public view of a study, with what its pages need worked out once."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial

import pyarrow as pa

from immucast.challenge.definition import Challenge
from immucast.challenge.submission import template
from immucast.store.store import Store
from immucast.web.bulk import BulkFiles
from immucast.web.overview import Overview
from immucast.web.readouts import read_course
from immucast.web.search import Catalogue

COURSES_KEPT = 256


class Publication:
    """`view` has no post-vaccination row of the `withheld` cohorts, nor a way to reach one."""

    def __init__(self, view: Store, withheld: tuple[str, ...], files: BulkFiles) -> None:
        self.view, self.withheld, self.files = view, withheld, files
        self.overview = Overview(view)
        self.catalogue = Catalogue(view)
        self.columns = {table: view.columns(table) for table in view.tables}
        self.rows = {table: sum(p.rows for p in view.parts(table)) for table in view.tables}
        self.course = lru_cache(COURSES_KEPT)(partial(read_course, view, self.overview))
        self.task_readout = cache(self.catalogue.find)
        self.template = cache(partial(template, store=view))
        pa.default_memory_pool().release_unused()  # What reading the features has left.

    def prepare(self, challenges: Sequence[Challenge | None]) -> None:
        """Work out what the charts and the page of downloads need, before anyone asks."""
        _ = self.overview.units, self.overview.doubts
        for challenge in challenges:
            self.files.get(self.files.matrices(challenge).guide, challenges)
