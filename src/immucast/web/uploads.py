"""Receiving an entry, alike from the browser and over HTTP."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import PureWindowsPath

import sqlalchemy as sa
from fastapi import Request, UploadFile

from immucast.challenge.validation import Fault, validate_bytes
from immucast.errors import ImmucastError
from immucast.web.publication import Publication
from immucast.web.state.contests import Contest
from immucast.web.state.database import writing
from immucast.web.state.entries import Entry, Upload, add_entry, check_terms, repeated_entry
from immucast.web.state.schema import now

LONGEST_FILE_NAME = 120
NO_RANK = Fault("The file has no rank. Fill in at least one task's column.")
# Reading a large file takes memory, so uploads wait their turn.
READERS = ThreadPoolExecutor(2, thread_name_prefix="upload")


class InvalidFileError(ImmucastError):
    def __init__(self, problems: tuple[Fault, ...]) -> None:
        super().__init__("The file is not a valid entry, and does not count towards your quota.")
        self.problems = problems


async def receive(
    request: Request, public: Publication, contest: Contest, team: str, file: UploadFile
) -> Entry:
    """Check and keep a file. It counts from its arrival, however long it then waits."""
    arrived = now()
    name = "".join(filter(str.isprintable, PureWindowsPath(file.filename or "").name))

    def read_and_accept() -> Entry:
        upload = Upload(name[-LONGEST_FILE_NAME:] or "entry.tsv", file.file.read(), arrived)
        return accept(request.app.state.engine, public, contest, team, upload)

    return await asyncio.wrap_future(READERS.submit(read_and_accept))


def accept(
    engine: sa.Engine, public: Publication, contest: Contest, team: str, upload: Upload
) -> Entry:
    with writing(engine) as connection:  # Spares reading a file that cannot be kept.
        if repeated := repeated_entry(connection, contest.name, team, upload):
            return repeated
        check_terms(connection, contest.name, team, upload.received)
    subjects = list(public.template(contest.challenge).index)
    checked = validate_bytes(upload.content, upload.file_name, contest.challenge, subjects)
    if checked.submission is None or not checked.submission.ranks.size:
        raise InvalidFileError(checked.problems or (NO_RANK,))
    ranks = checked.submission.ranks
    return add_entry(engine, contest.name, team, upload, ranks, checked.notes)
