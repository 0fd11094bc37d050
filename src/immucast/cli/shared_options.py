"""Declare a group of options once, and give it to several commands as one value."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

Command = Callable[..., None]


def option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, show_default=False)


def with_options(
    declaration: Callable[..., Any], name: str, build: Callable[..., Any]
) -> Callable[[Command], Command]:
    """Replace a command's parameter `name` by the parameters of `declaration`.

    The command is then called with what `build` makes of their values.
    """
    shared = list(signature(declaration).parameters.values())

    def decorate(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.name != name]
        ordered = sorted(shared + own, key=lambda p: p.default is not Parameter.empty)

        @wraps(command)
        def run(**arguments: Any) -> None:
            value = build(**{p.name: arguments.pop(p.name) for p in shared})
            command(**{name: value}, **arguments)

        parameters = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in ordered]
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


Model = Annotated[
    str, option("--model", "ien|blend", "The iEN, or its blend with curves and kernels.")
]
