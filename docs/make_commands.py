"""Write commands.md from the command line's own help."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from immucast.cli.group import app

PAGE = Path(__file__).with_name("commands.md")
HEAD = "# Commands\n\nThe `--help` of every command. `make docs` writes this page from the code.\n"


def sections(command: Any, name: str, parent: Any = None) -> Iterator[str]:
    context = command.context_class(command, parent, name, terminal_width=100)
    yield f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child in command.list_commands(context) if hasattr(command, "list_commands") else ():
        yield from sections(command.get_command(context, child), child, context)


def page() -> str:
    return HEAD + "".join(sections(typer.main.get_command(app), "immucast"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
