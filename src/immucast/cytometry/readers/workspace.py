"""A FlowJo 10 workspace: which of its samples each file is, and what FlowKit does not tell."""

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from immucast.cytometry.readers.fcs import FcsFile
from immucast.cytometry.readers.statistics import GatePath
from immucast.errors import DataError, a_few
from immucast.notes import setting

POPULATION_TAGS = ("Population", "AndNode", "OrNode", "NotNode")
ACQUISITION_KEYWORDS = ("tot", "date", "btim", "etim", "guid")
# FlowJo gates on binned values, so its counts differ a little.
COUNT_SHARE, COUNT_EVENTS = 0.01, 20


@dataclass(frozen=True, slots=True, eq=False)
class WorkspaceSample:
    """`name` is the one that FlowKit knows it by, and `counts` are those that FlowJo stored.

    `compensated` maps an axis such as `Comp-PE-A` to its detector; other axes show raw values.
    `gains` holds the factor from stored values to an axis, where that is not 1.
    """

    name: str
    counts: dict[GatePath, int]
    compensated: dict[str, str]
    gains: dict[str, float]

    def miscounts(self, counts: dict[GatePath, int]) -> list[str]:
        """Describe each gate, outermost first, whose count is not FlowJo's."""
        return [
            f"{path[-1] if path else 'the file'!r} has {counts[path]:,} events for {stored:,}"
            for path, stored in self.counts.items()
            if path in counts
            and abs(counts[path] - stored) > max(COUNT_SHARE * stored, COUNT_EVENTS)
        ]


def keep_samples(root: Any, files: Sequence[FcsFile], path: Path) -> list[WorkspaceSample]:
    """Return each file's sample, and cut the workspace down to these, for FlowKit to parse."""
    listing = root.find("SampleList")
    samples = listing.findall("Sample")
    chosen: dict[Any, FcsFile] = {}
    clues = [SampleClues.of(sample) for sample in samples]
    for file in files:
        sample = samples[best_match(clues, file, path)]
        if (other := chosen.setdefault(sample, file)) is not file:
            raise DataError(
                f"{path}: {other.path} and {file.path} are both taken for one sample of the "
                f"workspace. Gate each in FlowJo, or leave one out of {setting('samples')}."
            )
    listing[:] = list(chosen)
    root.find("Groups").clear()  # A sample holds its whole tree of gates.
    return [prepare_sample(sample, str(number)) for number, sample in enumerate(chosen)]


@dataclass(frozen=True, slots=True)
class SampleClues:
    """What a workspace remembers of a file. `location` is its path, backwards and in lower case."""

    name: str
    location: list[str]
    keywords: dict[str, str]
    gated: bool

    @classmethod
    def of(cls, sample: Any) -> "SampleClues":
        location = re.split(r"[/\\]", unquote(sample.find("DataSet").get("uri", "")).casefold())
        keywords = {
            keyword.get("name").lstrip("$").lower(): keyword.get("value").strip()
            for keyword in sample.iterfind("Keywords/Keyword")
        }
        gated = sample.find("SampleNode/Subpopulations/*") is not None
        return cls(sample.find("SampleNode").get("name"), location[::-1], keywords, gated)


def best_match(samples: list[SampleClues], file: FcsFile, path: Path) -> int:
    """Go by the longest shared end of the path, then by the sample's name, then by keywords."""
    location = [part.casefold() for part in reversed(file.path.parts)]
    fits = {}
    for at, sample in enumerate(samples):
        pairs = zip(location, sample.location, strict=False)
        depth = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        # FlowJo names a sample after its file or its $FIL keyword.
        named = (sample.name == file.path.name, sample.name == file.keywords.get("fil"))
        if depth or any(named):
            alike = (sample.keywords.get(k) == file.keywords.get(k) for k in ACQUISITION_KEYWORDS)
            fits[at] = (depth, *named, sum(alike), sample.gated)
    closest = max(fits.values(), default=None)
    best = [at for at, fit in fits.items() if fit == closest]
    if not best or not samples[best[0]].gated:
        raise DataError(
            f"{path}: the workspace has no gates for {file.path.name!r} (its samples: "
            f"{a_few(sample.name for sample in samples)}). Gate the file in FlowJo, or leave it "
            f"out of {setting('samples')}."
        )
    if len(best) > 1:
        places = ("/".join(samples[at].location[2::-1]) for at in best)
        raise DataError(
            f"{path}: {file.path} could be any of the samples {a_few(places)}. Put the file in a "
            "folder of the name that the workspace knows, or remove the other samples in FlowJo."
        )
    return best[0]


def prepare_sample(sample: Any, name: str) -> WorkspaceSample:
    """Give the sample a name of its own, and keep FlowKit from confusing Comp-PE-A with PE-A."""
    node = sample.find("SampleNode")
    node.set("name", name)
    compensated = {}
    if (matrix := sample.find("{*}spilloverMatrix")) is not None:
        for parameter in matrix.iterfind("{*}parameters/{*}parameter"):
            detector = parameter.get(name_key(parameter))
            compensated[matrix.get("prefix", "") + detector + matrix.get("suffix", "")] = detector
        matrix.attrib.update({"prefix": "", "suffix": ""})
    scales = {
        parameter.get(name_key(parameter)): parameter.getparent()
        for parameter in sample.iterfind("Transformations/*/{*}parameter")
    }
    for axis, detector in compensated.items():
        if axis not in scales and detector in scales:
            scales[detector].addnext(scale := deepcopy(scales[detector]))
            scale[0].set(name_key(scale[0]), axis)
    gains = {axis: float(scale.get("gain", 1)) for axis, scale in scales.items()}
    gains = {axis: gain for axis, gain in gains.items() if gain != 1}
    return WorkspaceSample(name, dict(stored_counts(node, ())), compensated, gains)


def name_key(parameter: Any) -> str:
    """Return the key of the `name` attribute, which is in its element's namespace."""
    return parameter.tag.replace("}parameter", "}name")


def stored_counts(node: Any, path: GatePath) -> Iterator[tuple[GatePath, int]]:
    if node.get("count", "").isdigit():  # It is -1 where FlowJo has not counted.
        yield path, int(node.get("count"))
    for child in node.iterfind("Subpopulations/*"):
        if child.tag in POPULATION_TAGS:
            yield from stored_counts(child, (*path, child.get("name")))
