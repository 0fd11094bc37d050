import doctest
import inspect
import re

import pytest

import immucast

DOCUMENTED = [name for name in immucast.__all__ if callable(getattr(immucast, name))]


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(immucast, name)
    names = vars(inspect.getmodule(public))
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(public, name, globs=dict(names)):
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.parametrize("name", DOCUMENTED)
def test_help_explains_every_parameter(name):
    public = getattr(immucast, name)
    if inspect.isclass(public) and issubclass(public, Exception):
        return
    explained = re.findall(r"(?m)^([\w, *]+?)(?: : .*)?$", inspect.getdoc(public))
    named = set(re.findall(r"\w+", " ".join(explained)))
    assert set(inspect.signature(public).parameters) - named == set()
