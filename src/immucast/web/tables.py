"""Running the API's queries, in bounded time and memory, and sending their rows."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import chain
from threading import Semaphore

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import HTTPException
from fastapi.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from immucast.errors import DataError, counted
from immucast.store.export import text_chunks
from immucast.web.postgrest import Query
from immucast.web.publication import Publication

BATCH_ROWS, STREAMED_FROM_ROWS = 20_000, 60_000
MOST_SORTED_ROWS, SHALLOW_ROWS = 500_000, 5_000
QUERIES_AT_ONCE, STREAMS_AT_ONCE = 3, 4
LONGEST_SECONDS, LONGEST_PAUSE = 20, 60


class Stream(StreamingResponse):
    """A reply that gives back what it holds, even if the client leaves or stops reading."""

    held: ExitStack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.held, suppress(TimeoutError):
            await super().__call__(
                scope, receive, lambda message: asyncio.wait_for(send(message), LONGEST_PAUSE)
            )


class TableServer:
    """Queries have threads of their own, so that slow ones cannot hold up pages or uploads."""

    def __init__(self) -> None:
        self._workers = ThreadPoolExecutor(QUERIES_AT_ONCE)
        self._streams = Semaphore(STREAMS_AT_ONCE)

    async def reply(self, public: Publication, query: Query, as_csv: bool, count: bool) -> Response:
        cursor = public.view.cursor(query.table)
        rows = public.rows[query.table]
        job = self._workers.submit(self._run, cursor, query, rows, as_csv, count)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(job), LONGEST_SECONDS)
        except TimeoutError:
            job.add_done_callback(give_back)
            if job.running():
                cursor.interrupt()
            raise busy(f"The query did not end within {LONGEST_SECONDS} seconds.") from None

    def _run(
        self, cursor: duckdb.DuckDBPyConnection, query: Query, rows: int, as_csv: bool, count: bool
    ) -> Response:
        def matching() -> int:
            with cursor.cursor() as counter:
                return int(counter.execute(query.count_sql(), query.values).fetchall()[0][0])

        check_sort(query, rows, matching)
        reader = cursor.sql(query.rows_sql(not as_csv), params=query.values).to_arrow_reader(
            BATCH_ROWS
        )
        head = first_batches(reader)
        is_whole = sum(map(len, head)) <= STREAMED_FROM_ROWS
        total = matching() if count or not is_whole else 0
        # As in PostgREST, only with a count: other clients page on until a reply is empty.
        if count and query.offset > total:
            cause = f"The offset is {query.offset:,}, and the query has {counted(total, 'row')}."
            raise HTTPException(416, cause, {"Content-Range": f"*/{total}"})
        sent = sum(map(len, head)) if is_whole else min(total - query.offset, query.limit or total)
        span = f"{query.offset}-{query.offset + sent - 1}" if sent else "*"
        headers = {"Content-Range": f"{span}/{total if count else '*'}", "Vary": "Accept"}
        batches = pa.RecordBatchReader.from_batches(reader.schema, chain(head, reader))
        chunks = text_chunks(batches, ",") if as_csv else json_chunks(batches)
        status = 206 if count and sent < total else 200
        kind = "text/csv" if as_csv else "application/json"
        if is_whole:
            return Response(b"".join(chunks), status, headers, kind)
        if not self._streams.acquire(blocking=False):
            raise busy(
                f"{STREAMS_AT_ONCE} replies of over {STREAMED_FROM_ROWS:,} rows are being sent."
            )
        stream = Stream(chunks, status, headers, kind)
        stream.held = ExitStack()
        stream.held.callback(self._streams.release)
        stream.held.callback(cursor.interrupt)
        return stream


def first_batches(reader: pa.RecordBatchReader) -> list[pa.RecordBatch]:
    """Read until the rows end, or are too many to send in one piece."""
    batches, rows = [], 0
    for batch in reader:
        batches.append(batch)
        if (rows := rows + len(batch)) > STREAMED_FROM_ROWS:
            break
    return batches


def give_back(job: Future[Response]) -> None:
    """Free the place of a stream that was ready too late to be sent."""
    if not job.cancelled() and not job.exception() and isinstance(late := job.result(), Stream):
        late.held.close()


def busy(cause: str) -> HTTPException:
    advice = "Try again shortly, ask for less, or take a bulk file from /downloads."
    return HTTPException(429, f"{cause} {advice}", {"Retry-After": "5"})


def check_sort(query: Query, rows: int, matching: Callable[[], int]) -> None:
    """DuckDB finds the first few rows in little memory. For more, it holds all that match."""
    is_shallow = query.limit is not None and query.offset + query.limit <= SHALLOW_ROWS
    if query.order and not is_shallow and rows > MOST_SORTED_ROWS and matching() > MOST_SORTED_ROWS:
        raise DataError(
            f"A sort of over {MOST_SORTED_ROWS:,} rows gives its first {SHALLOW_ROWS:,} only. Add "
            "a filter or a limit, or leave out order: unsorted rows keep their order from page "
            "to page."
        )


def json_chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """Join rows that are texts of JSON into an array."""
    yield b"["
    for place, batch in enumerate(filter(len, batches)):
        rows = pa.ListArray.from_arrays([0, len(batch)], batch[0])
        yield b",\n" * bool(place) + pc.binary_join(rows, ",\n")[0].as_buffer().to_pybytes()
    yield b"]"
