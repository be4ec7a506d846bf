"""Where the review stands. Light enough for `pipeline status`."""

from collections import Counter
from dataclasses import dataclass
from math import sqrt

from manifests.catalog import Catalog
from pipeline.console import counted, tallied
from pipeline.reviewing.reasons import SPOT_CHECK, reasons_in, urgency

Z_95 = 1.96


@dataclass(frozen=True)
class RemainingError:
    """The share of unflagged, accepted crops that a person would reject or relabel, with its 95% interval."""

    checked: int
    wrong: int
    estimate: float
    low: float
    high: float

    @classmethod
    def from_checks(cls, checked: int, wrong: int) -> "RemainingError":
        """Wilson's interval, which stays honest with few checks and with none wrong."""
        centre = wrong + Z_95**2 / 2
        reach = Z_95 * sqrt(wrong * (checked - wrong) / checked + Z_95**2 / 4)
        total = checked + Z_95**2
        return cls(checked, wrong, wrong / checked, max(0, centre - reach) / total, min(1, (centre + reach) / total))


@dataclass(frozen=True)
class ReviewStatus:
    queued: int
    pending: int  # those of the queued that are out of the dataset
    reasons: dict[str, int]  # worst first; a crop can have several
    remaining_error: RemainingError | None  # None until a spot check is decided

    def lines(self) -> list[str]:
        queue = "Nothing awaits review."
        if self.queued:
            reasons = tallied(self.reasons)
            queue = f"Awaiting review: {counted(self.queued, 'crop')} ({reasons})."
            if self.pending:
                queue += f" Out of the dataset until then: {self.pending:,}."
        if not (error := self.remaining_error):
            return [queue]
        return [
            queue,
            f"Error among unflagged crops: about {error.estimate:.1%} (95% interval {error.low:.1%} to "
            f"{error.high:.1%}; {error.wrong} wrong in {counted(error.checked, 'spot check')}).",
        ]


def review_status(catalog: Catalog) -> ReviewStatus:
    reasons: Counter[str] = Counter()
    queued = pending = 0
    for flags, count, waiting in catalog.execute(
        "SELECT flags, count(*), sum(status = 'pending') FROM queued_crops GROUP BY flags"
    ):
        reasons.update(dict.fromkeys(reasons_in(flags), count))
        queued, pending = queued + count, pending + waiting
    checked, wrong = catalog.execute(
        """SELECT count(*), sum(s.decision != 'accept' OR s.species != n.species)
           FROM triage t CROSS JOIN crop_state s USING (sample_id) JOIN records USING (record_id)
           JOIN names n USING (given_name) WHERE t.flags = ? AND s.decision IS NOT NULL""",
        [SPOT_CHECK],
    ).fetchone()
    in_order = {reason: reasons[reason] for reason in sorted(reasons, key=urgency)}
    return ReviewStatus(queued, pending, in_order, RemainingError.from_checks(checked, wrong) if checked else None)
