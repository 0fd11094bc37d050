"""Which study a database belongs to. A cohort's name, such as 2021, does not say.

A study is known by its measurement files, so a store may be moved, loaded afresh or added to.
Subject and specimen tables do not count: a rehearsal on made-up values can have the real ones.
"""

import sqlalchemy as sa

from immucast.errors import DataError
from immucast.notes import setting
from immucast.store.store import Store
from immucast.web.state.contests import read_contests, read_published
from immucast.web.state.database import shown, writing
from immucast.web.state.schema import study_file


def follow_store(engine: sa.Engine, store: Store, vouched: bool = False) -> None:
    """Remember a store's files. Unless it is `vouched` for, refuse one of another study."""
    files = {part.source.sha256 for assay in store.assays for part in store.parts(assay)}
    with writing(engine) as connection:
        known = set(connection.scalars(study_file.select()))
        in_use = read_published(connection) or read_contests(connection)
        if in_use and known and known.isdisjoint(files) and not vouched:
            raise DataError(
                f"{store.root} has none of the measurement files of the study that "
                f"{shown(engine)} has published or tested on. Give a new {setting('database')}. "
                "If it is that study with every file replaced, run `immucast host adopt`."
            )
        if files and files != known:
            connection.execute(study_file.delete())
            connection.execute(study_file.insert(), [{"sha256": file} for file in files])
