"""Pages to learn from: the built-in ones and the organiser's, all written in Markdown."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markupsafe import Markup

from immucast.store.layout import ASSAYS

BUILT_IN = Path(__file__).with_name("markdown")
FIRST_ENTRY, ABOUT = "first-submission", "about"
GENERAL = ("study-design", "metric", FIRST_ENTRY)
MARKDOWN = MarkdownIt("js-default")  # It shows HTML as text, and drops links to scripts.


@dataclass(frozen=True, slots=True)
class Lesson:
    name: str
    section: str
    title: str
    text: str


def read_lesson(path: Path, section: str) -> Lesson:
    text = path.read_text(encoding="utf-8-sig", errors="replace").lstrip()
    heading, _, rest = text.partition("\n")
    if heading.startswith("# "):
        return Lesson(path.stem, section, heading[2:].strip(), rest)
    return Lesson(path.stem, section, path.stem.replace("-", " ").capitalize(), text)


def own_files(folder: Path | None, endings: Collection[str]) -> list[Path]:
    """List the organiser's files afresh, so that an edit needs no restart."""
    paths = sorted(folder.glob("*")) if folder else []
    return [p for p in paths if p.suffix.lower() in endings and p.name[0] != "." and p.is_file()]


def read_lessons(assays: Collection[str], folder: Path | None) -> dict[str, Lesson]:
    """Return the pages by name. An organiser's page replaces a built-in one of the same name."""
    sections = dict.fromkeys(GENERAL, "Start here")
    sections |= {name: "The assays" for name in ASSAYS if name in assays}
    paths = {name: BUILT_IN / f"{name}.md" for name in sections}
    paths |= {path.stem: path for path in own_files(folder, [".md"])}
    return {n: read_lesson(p, sections.get(n, "From the organisers")) for n, p in paths.items()}


def to_html(text: str) -> Markup:
    return Markup(MARKDOWN.render(text))
