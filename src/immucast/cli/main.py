"""The `immucast` command: runs a subcommand and turns failures into one message.

Nothing slow is imported at the top, so that Ctrl+C is handled from the start.
"""

import atexit
import codecs
import gc
import io
import signal
import sys

INTERRUPTED = 130  # As a shell reports a command that SIGINT ended.
_SIGNS = {"≤": "<=", "≥": ">=", "−": "-", "→": "->", "μ": "u"}


def run(arguments: list[str] | None = None) -> None:
    interrupts = []

    def interrupt(number: int, frame: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    # Schedulers and containers stop a run with SIGTERM; it then cleans up as after Ctrl+C.
    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    try:
        _run(arguments)
    except (KeyboardInterrupt, Exception):
        # An extension module that is interrupted while it loads raises ImportError or the like.
        if not interrupts:
            raise
        sys.exit(INTERRUPTED)


def _run(arguments: list[str] | None) -> None:
    # Imports make many objects and little garbage, and none is worth collecting at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    codecs.register_error("spell_out", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell_out")

    from immucast.cli.group import app
    from immucast.cli.spelling import as_option
    from immucast.errors import ImmucastError
    from immucast.notes import spelling

    try:
        with spelling(as_option):
            app(arguments, prog_name="immucast")
    except ImmucastError as error:
        fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        fail(f"{place}{error.strerror or error}.")
    except MemoryError:
        fail("Out of memory. Use fewer --jobs or a machine with more memory.")


def fail(message: str) -> None:
    import typer

    typer.echo(f"Error: {message}", err=True)
    sys.exit(1)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """Write what the output's encoding lacks: on a Windows pipe, IFNγ becomes IFNgamma."""
    import unicodedata

    if not isinstance(error, UnicodeEncodeError):
        raise error
    character = error.object[error.start]
    name = unicodedata.name(character, "")
    spelt = name.split()[-1].lower() if name.startswith("GREEK") else ascii(character)[1:-1]
    return _SIGNS.get(character, spelt), error.start + 1
