"""Which study a database belongs to. A cohort's name, such as 2021, does not say.

A study is known by its measurement files, so a store may be moved, loaded afresh or added to.
A rehearsal can have the real subjects and training cohorts beside made-up responses, so each
public cohort's responses must be known too.
"""

import sqlalchemy as sa

from immucast.errors import DataError, a_few
from immucast.notes import setting
from immucast.store.store import Store
from immucast.web.state.contests import read_contests, read_published
from immucast.web.state.database import shown, writing
from immucast.web.state.schema import study_file


def follow_store(engine: sa.Engine, store: Store, vouched: bool = False) -> None:
    """Remember a store's files. Unless it is `vouched` for, refuse one of another study."""
    parts = [part for assay in store.assays for part in store.parts(assay)]
    files = {part.source.sha256 for part in parts}
    with writing(engine) as connection:
        known, published = set(connection.scalars(study_file.select())), read_published(connection)
        if known and not vouched:
            if known.isdisjoint(files) and (published or read_contests(connection)):
                raise DataError(
                    f"{store.root} has none of the measurement files of the study that "
                    f"{shown(engine)} has published or tested on. Give a new "
                    f"{setting('database')}. If it is that study with every file replaced, run "
                    "`immucast host adopt`."
                )
            responses = [one for one in parts if one.post_vaccination and one.cohort in published]
            seen = {one.cohort for one in responses if one.source.sha256 in known}
            if new := sorted({one.cohort for one in responses} - seen):
                raise DataError(
                    f"{shown(engine)} has published cohort {a_few(new)}, but has seen none of its "
                    f"responses in {store.root}. To publish them, run `immucast host adopt`. After "
                    f"a rehearsal, give a new {setting('database')}."
                )
        if files and files != known:
            connection.execute(study_file.delete())
            connection.execute(study_file.insert(), [{"sha256": file} for file in files])
