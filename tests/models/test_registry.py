import pytest

from immucast.errors import DataError
from immucast.models.registry import Registry


def test_names_are_found_as_users_type_them_and_never_added_twice():
    registry = Registry("method", {"random_forest": 1})
    registry.add("know_grrf", 2)
    assert [registry.find(name) for name in ("Random Forest", "Know-GRRF")] == [1, 2]
    with pytest.raises(DataError, match=r"no method named 'x'.*Choose from: random_forest, know"):
        registry.find("x")
    with pytest.raises(DataError, match="already"):
        registry.add("RandomForest", 3)
