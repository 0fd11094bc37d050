"""Predict clinical and vaccine outcomes from immune profiles."""


def __getattr__(name: str) -> object:
    # The names in __init__.pyi load on first use, so that the command line starts at once.
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    import lazy_loader

    load, _, public = lazy_loader.attach_stub(__name__, __file__)
    globals()[name] = public if name == "__all__" else load(name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
