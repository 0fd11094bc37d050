"""What the setting `priors` accepts, as one `Prior` per source of knowledge."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from immucast.arrays import Floats
from immucast.errors import DataError, a_few, counted
from immucast.io.header import distinct_names
from immucast.io.memory import InMemory, as_path_text
from immucast.io.sources import Source
from immucast.io.tables import read_table, sheet_names
from immucast.notes import Note, setting
from immucast.priors import earlier_studies, gene_sets
from immucast.priors.align import NEUTRAL
from immucast.priors.experts import convene, coverage_note, match_notes, match_source
from immucast.priors.knowledge import load_knowledge
from immucast.priors.matching import FeatureIndex, Match
from immucast.priors.opinions import Opinion, read_opinions
from immucast.priors.suggest import suggest_priors, suggestion_notes
from immucast.study import Prior, Profiles

SUGGEST, LITERATURE, EACH = "suggest", "literature", "each"
MOST_SETS = 30
Symbols = Mapping[str, Sequence[str]]
_NAMED = re.compile(r"(\w[\w -]*)=(.+)")
_GENE_SETS = re.compile(rf"(?i)(.+\.gmt|{LITERATURE})(?:#(.+))?")


@dataclass(frozen=True, slots=True, eq=False)
class SourceScores:
    """A source's scores, NaN where it has none, and how each of its files' names matched."""

    name: str
    scores: Floats
    notes: list[Note]
    matches: list[tuple[str, list[str], Match]] = field(default_factory=list)
    opinions: Floats | None = None
    model_labelled: bool = False


def load_priors(
    specs: Sequence[str], profiles: Profiles, symbols: Symbols | None = None
) -> tuple[tuple[Prior, ...], list[Note]]:
    """Return each source's scores in the order of `profiles.features`, and notes for the user.

    A spec is an expert's table or workbook, "suggest", a knowledge file (.toml), a GMT file,
    "literature", an output folder of `fit`, or a table of p-values or effect sizes. Experts'
    files merge into one source, unless `name=FILE` gives one a source of its own. `each=FILE.gmt`
    makes a source of every gene set. Gene sets also match the features' `symbols`.
    """
    readings = read_sources(specs, profiles, symbols)
    names, _ = distinct_names([reading.name for reading in readings], "priors")
    priors = tuple(
        Prior(name, np.nan_to_num(one.scores, nan=NEUTRAL), one.opinions, one.model_labelled)
        for name, one in zip(names, readings, strict=True)
    )
    return priors, [note for reading in readings for note in reading.notes]


def prior_files(specs: Sequence[str]) -> list[Path]:
    """Return the files that the specs read, for a record of a run's inputs."""
    files = []
    for _, spec in _named_specs(specs):
        sets = _GENE_SETS.fullmatch(spec)
        path = sets[1] if sets else spec
        if path.casefold() not in (SUGGEST, LITERATURE) and not isinstance(path, InMemory):
            folder = Path(path).is_dir()
            files.append(
                Path(path, earlier_studies.FIT_TABLES[0]) if folder else Source.of(path).file
            )
    return files


def read_sources(
    specs: Sequence[str], profiles: Profiles, symbols: Symbols | None = None
) -> list[SourceScores]:
    """Return the sources in the order of their names, whatever the order of the specs."""
    if not specs:
        return []
    index = FeatureIndex(profiles.features.tolist(), profiles.blocks.tolist(), symbols)
    readings: list[SourceScores] = []
    panels: dict[str, list[Opinion]] = defaultdict(list)
    suggesting = []
    for name, spec in _named_specs(specs):
        if spec.casefold() == SUGGEST or spec.casefold().endswith(".toml"):
            suggesting.append(spec)
        elif sets := _GENE_SETS.fullmatch(spec):
            readings += _gene_sets(name, sets[1], sets[2] or "", index)
        elif folder := earlier_studies.fit_folder(Path(spec)):
            found = earlier_studies.read_fit(Path(spec), profiles)
            readings.append(_results(name or folder.resolve().name, spec, found, index))
        elif results := _results_table(Source.of(spec)):
            readings.append(_results(name or Source.of(spec).stem, spec, results, index))
        else:
            for opinion in read_opinions(spec):
                panel = "suggested" if opinion.model_labelled else "experts"
                panels[name or panel].append(opinion)
    if suggesting:
        readings.append(_suggested([Path(s) for s in suggesting if s.casefold() != SUGGEST], index))
    readings += [_panel(name, opinions, index) for name, opinions in panels.items()]
    return sorted(readings, key=lambda reading: reading.name)


def _named_specs(specs: Sequence[str]) -> Iterator[tuple[str, str]]:
    for spec in dict.fromkeys(map(as_path_text, specs)):
        named = None if Path(spec).exists() else _NAMED.fullmatch(spec)
        yield (named[1], named[2]) if named else ("", spec)


def _results_table(source: Source) -> earlier_studies.EarlierScores | None:
    if source.format == "workbook" and not source.part and len(sheet_names(source.file)) != 1:
        return None
    table = read_table(source)
    if {"selection_frequency", "standardised"} <= set(table.columns):
        raise DataError(
            f"{source} comes from `immucast fit`, and only its folder shows whether that fit saw "
            "these samples. Give the whole output folder."
        )
    column = earlier_studies.evidence_column(table)
    return earlier_studies.read_evidence(table, column, source) if column else None


def _suggested(extensions: Sequence[Path], index: FeatureIndex) -> SourceScores:
    table = suggest_priors(index, load_knowledge(extensions))
    scores = table["prior"].where(table["recognised"]).to_numpy()
    return SourceScores("suggested", scores, suggestion_notes(table), model_labelled=True)


def _gene_sets(name: str, path: str, wanted: str, index: FeatureIndex) -> list[SourceScores]:
    if path.casefold() == LITERATURE:
        sets = gene_sets.literature_sets()
    else:
        sets = {key: [(g,) for g in genes] for key, genes in gene_sets.read_gmt(path).items()}
    if name == EACH:
        return _each_set(sets, wanted, path, index)
    genes = gene_sets.chosen_genes(sets, wanted, path)
    scores, absent = gene_sets.membership(genes, index, path)
    name = name or f"{Path(path).stem} {wanted}".strip()
    notes = [
        f"{coverage_note(name, scores, index)} Members of the gene sets "
        f"({(scores == 1).sum():,}) score 1, and the rest of their blocks 0."
    ]
    if absent:
        notes.append(f"{path}: the study lacks {counted(len(absent), 'gene')}: {a_few(absent)}.")
    return [SourceScores(name, scores, [Note("priors", text) for text in notes])]


def _each_set(
    sets: gene_sets.GeneSets, wanted: str, path: str, index: FeatureIndex
) -> list[SourceScores]:
    names = gene_sets.sets_like(sets, wanted, path)
    _, absent = gene_sets.membership(gene_sets.chosen_genes(sets, wanted, path), index, path)
    lacking = set(absent)
    present = [name for name in names if any(gene[0] not in lacking for gene in sets[name])]
    if len(present) > MOST_SETS:
        raise DataError(
            f"{path}: {len(present):,} gene sets would each be a source of priors, and the search "
            f"weighs at most {MOST_SETS}. Choose some by a word of their names, as in "
            f"{setting('priors', f'{EACH}={path}#interferon')}."
        )
    text = f"{path}: each of {counted(len(present), 'gene set')} is a source of priors."
    if skipped := [name for name in names if name not in present]:
        text += f" The study has no gene of {a_few(skipped)}."
    notes = [Note("priors", text)]
    return [
        SourceScores(
            name, gene_sets.membership(sets[name], index, path)[0], [] if number else notes
        )
        for number, name in enumerate(present)
    ]


def _results(
    name: str, origin: str, found: earlier_studies.EarlierScores, index: FeatureIndex
) -> SourceScores:
    names = found.scores.index.tolist()
    match = match_source(origin, names, index)
    scores = match.spread(found.scores.to_numpy())
    note = (
        f"{coverage_note(name, scores, index)} They are made from {found.rule}, and are valid "
        "only if that study shares no subjects with this one."
    )
    notes = [Note("priors", note), *match_notes(origin, match)]
    return SourceScores(name, scores, notes, [(origin, names, match)])


def _panel(name: str, opinions: Sequence[Opinion], index: FeatureIndex) -> SourceScores:
    panel = convene(opinions, index)
    consensus = panel.consensus()
    scores = consensus["prior"].to_numpy()
    note = coverage_note(a_few(dict.fromkeys(one.origin for one in opinions)), scores, index)
    if len(opinions) > 1:
        note += (
            f" They are the median of {len(opinions)} opinions, which disagree on "
            f"{counted(int(consensus['disagree'].sum()), 'feature')}."
        )
    if panel.model_labelled:
        note += " They began as suggestions, which are model-labelled."
    matches = [
        (one.origin, one.scores.dropna().index.tolist(), match)
        for one, match in zip(opinions, panel.matches, strict=True)
    ]
    notes = [Note("priors", note), *panel.notes()]
    return SourceScores(name, scores, notes, matches, panel.scores, panel.model_labelled)
