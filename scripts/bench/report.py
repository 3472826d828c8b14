"""Prints Markdown tables, and records their failures."""

from dataclasses import dataclass, field

from timing import Measurement, Outcome, RunFailure

DASH = "–"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def format_number(value: float | None, decimals: int) -> str:
    return DASH if value is None else f"{value:.{decimals}f}"


def get_seconds(outcome: Outcome | None) -> float | None:
    return outcome.seconds if isinstance(outcome, Measurement) else None


def format_megabytes(outcome: Outcome | None) -> str:
    return format_number(outcome.megabytes if isinstance(outcome, Measurement) else None, 0)


def compute_ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


@dataclass
class Footnotes:
    """The notes to print under a table."""

    lines: list[str] = field(default_factory=list)
    failed: bool = False

    def format_cell(self, label: str, outcome: Outcome | None, may_fail: bool = False) -> str:
        """Formats the time of `outcome`. For a failure, returns a marker and records a note."""
        if not isinstance(outcome, RunFailure):
            return format_number(get_seconds(outcome), 3)
        self.lines.append(f"{label}: {outcome.reason}")
        if may_fail and not outcome.wrong_answer:
            return DASH
        self.failed = True
        return "WRONG" if outcome.wrong_answer else "FAILED"

    def flush(self) -> None:
        if self.lines:
            print("", *(f"- {line}" for line in dict.fromkeys(self.lines)), sep="\n")
        self.lines.clear()


def print_comparison(title: str, results: dict[str, Measurement]) -> None:
    """Prints a row for each tool, with the ratio of its time to mapjoin's."""
    for name, result in results.items():
        cells = (
            format_number(result.seconds, 2),
            format_number(result.seconds / results["mapjoin"].seconds, 1),
            format_megabytes(result),
        )
        print_row(title if name == "mapjoin" else "", name, *cells)
