import pytest


@pytest.fixture
def write(tmp_path):
    """Save a small text file whose lines are parted by " ; "."""

    def save(text, name="table.csv"):
        (tmp_path / name).write_text(text.replace(" ; ", "\n") + "\n", encoding="utf-8")
        return tmp_path / name

    return save
