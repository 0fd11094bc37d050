import pytest

from tests.app.running import running


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    with running(tmp_path_factory.mktemp("app") / "runs") as started:
        yield started
