"""What `ingest` returns, and how it reads."""

from dataclasses import dataclass, field
from pathlib import Path

from pipeline.console import counted
from pipeline.sources.licenses import narrowest_preset

SHOWN = 5


@dataclass(frozen=True)
class Available:
    """One species in a dry run."""

    species: str
    have: int
    to_get: int
    megabytes: float  # exact for files, and an estimate for downloads
    results: dict[str, int]  # by source: observations or hits, before the choice


@dataclass(frozen=True)
class Rebuilt:
    """A published dataset. Each of its samples is rebuilt or gone."""

    table: Path
    samples: int
    rebuilt: int
    gone: dict[str, int]  # by reason
    gone_file: Path | None  # lists their photos
    different: int  # those of the rebuilt that keep another box, species or verdict, which this workspace gave them
    renumbered: int  # species whose label this workspace had used for another
    other_margin: bool

    def lines(self) -> list[str]:
        lines = [f"{self.table.name}: {self.rebuilt:,} of its {counted(self.samples, 'sample')} rebuilt."]
        if self.gone:
            reasons = _listed(self.gone, "{0} ({1:,})")
            lines.append(
                f"{self.samples - self.rebuilt:,} missing: {reasons}. Their photos are listed in {self.gone_file}"
            )
        if "no link" in self.gone:
            lines.append("If you have the original files of those with no link, ingest their folder, then this again.")
        own = {
            f"box, species or verdict for {counted(self.different, 'sample')}": self.different,
            f"label numbers for {self.renumbered:,} species": self.renumbered,
            "margin around the boxes": self.other_margin,
        }
        if kept := [what for what, differs in own.items() if differs]:
            lines.append(f"This workspace keeps its own {'; '.join(kept)}. For an exact copy, use a new one: -w DIR.")
        return lines


@dataclass(frozen=True)
class IngestResult:
    """But for `new`, the counts are of the whole workspace. Its records are stored, rejected, failed or waiting."""

    new: int
    stored: int
    species: int
    sources: dict[str, int] = field(default_factory=dict)
    rejected: dict[str, int] = field(default_factory=dict)  # by reason
    failed: dict[str, int] = field(default_factory=dict)  # by reason; the next run tries them again
    waiting: int = 0
    left_out_by_license: dict[str, int] = field(default_factory=dict)  # also counted in `rejected`
    withheld_by_license: int = 0  # results that services left out themselves, which have no record
    unknown_license: int = 0  # downloaded photos
    specimens: int = 0
    short: dict[str, int] = field(default_factory=dict)  # searched species with fewer photos than `per_species`
    per_species: int = 0
    unresolved: dict[str, str] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)  # by service, why it did not answer
    notes: list[str] = field(default_factory=list)
    available: list[Available] | None = None  # only in a dry run
    rebuilt: list[Rebuilt] = field(default_factory=list)

    def summary(self) -> str:
        head = [self._headline()] if self.available is None else self._table(self.available)
        return "\n  ".join([*head, *self.details()])

    def details(self) -> list[str]:
        """What did not come in, and why."""
        losses = self._losses() if self.available is None else []
        rebuilt = [line for one in self.rebuilt for line in one.lines()]
        return [*losses, *self._licenses(), *self._gaps(), *rebuilt, *self.notes]

    def _headline(self) -> str:
        sources = f"; {_listed(self.sources)}" if len(self.sources) > 1 else ""
        specimens = f", {counted(self.specimens, 'numbered specimen')}" if self.specimens else ""
        new = f"{self.new:,} new" if self.new else "none new"
        return f"ingest: {counted(self.stored, 'photo')} of {self.species:,} species{specimens} ({new}{sources})"

    def _losses(self) -> list[str]:
        lines = []
        rejected = {reason: count for reason, count in self.rejected.items() if not reason.startswith("licence")}
        if rejected:
            lines.append(f"{sum(rejected.values()):,} rejected: {_listed(rejected, '{0} ({1:,})')}.")
        if self.failed:
            reasons = _listed(self.failed, "{0} ({1:,})")
            lines.append(f"{sum(self.failed.values()):,} failed: {reasons}. `pipeline ingest` tries them again.")
        if self.waiting:
            lines.append(f"{self.waiting:,} not fetched yet. `pipeline ingest` goes on with them.")
        return lines

    def _licenses(self) -> list[str]:
        lines, left_out = [], []
        if by_license := self.left_out_by_license:
            left_out.append(f"{counted(sum(by_license.values()), 'photo')} ({_listed(by_license)})")
        if self.withheld_by_license:
            left_out.append(f"{counted(self.withheld_by_license, 'search result')} with no allowed photo")
        if left_out:
            preset = "any" if self.withheld_by_license else narrowest_preset(self.left_out_by_license)
            lines.append(
                f"Left out for their licence: {' and '.join(left_out)}. --allow-licenses {preset} admits them."
            )
        if self.unknown_license:
            lines.append(
                f"Licence unknown for {counted(self.unknown_license, 'downloaded photo')}: check before sharing."
            )
        return lines

    def _gaps(self) -> list[str]:
        lines = [f"{service} did not deliver: {reason}." for service, reason in self.unavailable.items()]
        if self.short and self.available is None:
            fewest = dict(sorted(self.short.items(), key=lambda item: item[1]))
            lines.append(f"{len(fewest):,} species short of {self.per_species:,}: {_listed(fewest, '{0} {1:,}')}.")
        if self.unresolved:
            names = _listed(dict.fromkeys(self.unresolved, 0), "{0}")
            lines.append(f"{counted(len(self.unresolved), 'name')} not resolved: {names}.")
        return lines

    @staticmethod
    def _table(rows: list[Available]) -> list[str]:
        photos, size = sum(row.to_get for row in rows), sum(row.megabytes for row in rows)
        total = f"{size / 1000:,.1f} GB" if size >= 1000 else f"{size:,.1f} MB"
        width = max(len(name) for name in ["species", *(row.species for row in rows)])
        return [
            f"ingest: dry run, nothing stored. It would add {counted(photos, 'photo')}, about {total}.",
            f"{'species':{width}}  {'has':>7}  {'to get':>7}  {'MB':>8}  results",
            *(
                f"{row.species:{width}}  {row.have:7,}  {row.to_get:7,}  {row.megabytes:8,.1f}  {_listed(row.results)}"
                for row in rows
            ),
        ]


def _listed(counts: dict[str, int], form: str = "{1:,} {0}") -> str:
    more = [f"and {len(counts) - SHOWN:,} more"] if len(counts) > SHOWN else []
    return ", ".join([*(form.format(*item) for item in list(counts.items())[:SHOWN]), *more])
