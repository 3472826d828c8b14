"""The command-line settings that all suites share."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from report import Footnotes
from workload import Workload

BENCH_DIRECTORY = Path(__file__).resolve().parent
ROOT = BENCH_DIRECTORY.parent.parent


@dataclass(frozen=True)
class Settings:
    runs: int
    scale: float
    only: str
    saved_peers: bool
    footnotes: Footnotes = field(default_factory=Footnotes)

    def select_workloads(self, workloads: Iterable[Workload]) -> Iterator[Workload]:
        for workload in workloads:
            if re.search(self.only, workload.name) or re.search(self.only, workload.title):
                workload.prepare(self.scale)
                yield workload
