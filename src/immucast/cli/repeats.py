"""Refuse two answers to what to analyse. Left alone, the parser would keep only the last."""

from typing import Any

from immucast.cli.spelling import as_argument
from immucast.errors import DataError

# Any other option may be given again, which is how a script's defaults are overridden.
METAVARS = ("COLUMN", "COLUMN=VALUE", "GATE", "LABEL", "POPULATION", "TIME")
OPTIONS = ("--assay", "--challenge", "--cohort", "--day", "--task", "--test")


def refuse_repeats(command: Any, arguments: list[str]) -> None:
    if arguments and hasattr(command, "get_command"):
        if subcommand := command.get_command(None, arguments[0]):
            refuse_repeats(subcommand, arguments[1:])
        return
    single = {
        name
        for option in command.params
        for name in option.opts
        if not option.multiple and (option.metavar in METAVARS or name in OPTIONS)
    }
    given: dict[str, str] = {}
    for word, following in zip(arguments, [*arguments[1:], None], strict=False):
        name, equals, attached = word.partition("=")
        value = attached if equals else following
        if name.startswith("--") and name in single and value is not None:
            first = given.setdefault(name, value)
            if first != value:
                raise DataError(
                    f"{name} is given as {as_argument(first)} and as {as_argument(value)}, but "
                    "takes one value. Run the command once for each."
                )
