"""What `immucast serve` does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from immucast.errors import DataError
from immucast.notes import Note, setting
from immucast.store.store import Store
from immucast.web import demo
from immucast.web.app import TITLE, create_app
from immucast.web.checks import check_database, checked_challenge, notes_on_site, notes_on_tasks
from immucast.web.listening import listen, serve_on
from immucast.web.state import contests, teams
from immucast.web.state.database import open_database, prepare_for_serving


@dataclass(frozen=True, slots=True)
class SiteOptions:
    """Without a `store`, the study is simulated."""

    store: Path | None
    challenge: str | None
    database: str
    publish: Sequence[str]
    title: str | None
    pages: Path | None
    host: str
    port: int
    proxy: str
    rate_limit: int


def serve(options: SiteOptions, announce: Callable[[str, list[Note], str | None], None]) -> None:
    """Serve until stopped. `announce` gets the address, notes and any demonstration's token."""
    # Arrow's own allocator keeps tens of megabytes for each thread that has used it.
    pa.set_memory_pool(pa.system_memory_pool())
    if options.pages and not options.pages.is_dir():
        raise DataError(f"{options.pages} is not a folder. Name the one with your .md files.")
    remedy = f"Choose another {setting('port')} or {setting('host')}."
    with listen(options.host, options.port, remedy) as listener:
        store = Store.open(options.store or demo.make_store())
        store.verify()
        challenge = checked_challenge(options.challenge, store) if options.challenge else None
        doubts = notes_on_tasks(challenge, store) if challenge else []
        published = [store.cohort(name) for name in options.publish]
        with open_database(options.database, create=True) as engine:
            check_database(engine, store)
            prepare_for_serving(engine)
            token, is_demo = None, options.store is None
            if is_demo:
                demo.open_challenges(engine, store)
                _, token = teams.issue_token(engine, demo.TEAM)
            if challenge:
                contests.open_contest(engine, challenge)
            contests.publish(engine, published)
            title = options.title or (demo.TITLE if is_demo else TITLE)
            app = create_app(store.root, engine, title, options.pages, options.rate_limit, is_demo)
            app.state.custodian.watcher.start()
            host = f"[{options.host}]" if ":" in options.host else options.host
            url = f"http://{host}:{listener.getsockname()[1]}"
            announce(url, notes_on_site(engine, store) + doubts, token)
            serve_on(listener, app, forwarded_allow_ips=options.proxy, timeout_graceful_shutdown=10)
