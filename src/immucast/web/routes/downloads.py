"""Bulk files: raw tables and harmonised matrices."""

import asyncio
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from immucast.web.replies import page
from immucast.web.routes.given import Public, Shown

router = APIRouter(tags=["Bulk files"])

TYPES = {
    ".tsv": "text/tab-separated-values",
    ".txt": "text/plain",
    ".gz": "application/gzip",
    ".zip": "application/zip",
}


@router.get("/downloads", include_in_schema=False)
def downloads(request: Request, public: Public, shown: Shown) -> Response:
    raw = {(file.table, file.cohort): file for file in public.files.raw}
    sets = [public.files.matrices(one) for one in shown.matrix_sets]
    return page(request, "downloads.html", public=public, raw=raw, sets=sets)


@router.get("/downloads/index.json", summary="List the raw files")
def index(public: Public) -> dict[str, list[str]]:
    """These are the files that `immucast data fetch` gets and `immucast data load` reads."""
    return {"files": public.files.index}


@router.get("/downloads/{name}", summary="Get a file", response_class=FileResponse)
async def download(name: str, public: Public, shown: Shown) -> Response:
    """A download can be resumed with `Range`. The `ETag` is the file's SHA-256."""
    if (job := public.files.get(name, shown.matrix_sets)) is None:
        raise HTTPException(404, f"There is no file {name[:100]!r}. See /downloads.")
    path, sha256 = await asyncio.shield(asyncio.wrap_future(job))
    kind = TYPES.get(Path(name).suffix, "application/octet-stream")
    return FileResponse(path, headers={"ETag": f'"{sha256}"'}, media_type=kind, filename=name)
