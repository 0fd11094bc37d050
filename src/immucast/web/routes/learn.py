"""The pages that teach the study, its assays and the challenge."""

import json
from string import Template

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from immucast.web import lessons
from immucast.web.publication import Publication
from immucast.web.replies import link, page, site_url
from immucast.web.routes.given import Contests, Public

router = APIRouter(prefix="/learn", include_in_schema=False)

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


@router.get("")
@router.get("/{name}")
def lesson(
    request: Request, public: Public, contests: Contests, name: str = lessons.GENERAL[0]
) -> Response:
    folder = request.app.state.pages
    known = lessons.read_lessons(public.view.assays, folder)
    if not (example := example_entry(request, public, contests)):
        del known[lessons.FIRST_ENTRY]
    if name not in known:
        for path in lessons.own_files(folder, PICTURES):
            if path.name == name:
                return FileResponse(path)
        raise HTTPException(404, f"There is no page {name[:60]!r}.")
    text = known[name].text
    text = Template(text).safe_substitute(example) if name == lessons.FIRST_ENTRY else text
    context = {"lessons": known.values(), "lesson": known[name], "text": text}
    return page(request, "lesson.html", public=public, **context)


def example_entry(request: Request, public: Publication, contests: Contests) -> dict[str, str]:
    """Fill the ten lines in with this site and a task of its latest challenge, open if any is."""
    for contest in sorted(contests.values(), key=lambda one: not one.is_open):
        for task in contest.challenge.tasks:
            if readout := public.task_readout(task.assay, task.feature):
                values = link("/explore/time-course.csv", assay=task.assay, feature=readout.feature)
                return {
                    "site": site_url(request),
                    "challenge": contest.name,
                    "values": values,
                    "column": json.dumps(task.header),
                    "ascending": str(task.kind == "fold_change"),
                }
    return {}
