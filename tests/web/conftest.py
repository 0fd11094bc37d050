import pytest
from fastapi.testclient import TestClient

from immucast.web.app import create_app
from immucast.web.state.contests import open_contest
from immucast.web.state.database import open_database
from tests.web.site import QUOTA, Site, tomorrow


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """The address of a new database of each kind."""
    if request.param == "sqlite":
        return str(tmp_path / "server.sqlite")
    return request.getfixturevalue("postgres_database")


@pytest.fixture
def engine(database):
    with open_database(database, create=True) as engine:
        yield engine


@pytest.fixture
def site(engine, booster_store, booster_challenge):
    """A site with an open challenge, on each kind of database."""
    open_contest(engine, booster_challenge, tomorrow(), QUOTA)
    with TestClient(create_app(booster_store.root, engine), follow_redirects=False) as client:
        yield Site(client, engine)


@pytest.fixture(scope="session")
def client(tmp_path_factory, booster_store, booster_challenge):
    """A site with an open challenge, shared by the tests that change nothing."""
    with open_database(str(tmp_path_factory.mktemp("web") / "db"), create=True) as engine:
        open_contest(engine, booster_challenge, tomorrow())
        with TestClient(create_app(booster_store.root, engine)) as client:
            yield client
