"""What a route can ask to be given."""

from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request

from immucast.errors import a_few
from immucast.web.custodian import Results, Showing
from immucast.web.publication import Publication
from immucast.web.state.contests import Contest


def showing(request: Request) -> Showing:
    return request.app.state.custodian.showing()


Shown = Annotated[Showing, Depends(showing)]


async def publication(shown: Shown) -> Publication:
    return shown.publication


async def all_contests(shown: Shown) -> dict[str, Contest]:
    return shown.contests


Public = Annotated[Publication, Depends(publication)]
Contests = Annotated[dict[str, Contest], Depends(all_contests)]


async def named_contest(
    challenge: Annotated[str, Path(description="The challenge's name.")], contests: Contests
) -> Contest:
    if challenge not in contests:
        known = f" There are: {a_few(contests, 20)}." if contests else ""
        raise HTTPException(404, f"There is no challenge {challenge[:60]!r}.{known}")
    return contests[challenge]


Named = Annotated[Contest, Depends(named_contest)]


def due_results(request: Request, contest: Named) -> Results:
    return request.app.state.custodian.results(contest)


Due = Annotated[Results, Depends(due_results)]
Number = Annotated[int, Path(ge=1, le=1_000_000, description="The number of your team's entry.")]
