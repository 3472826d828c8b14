"""Caches the other engines' timings and result for a workload, so that a later run times only mapjoin."""

import json
import time
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from peer import ENGINES
from timing import Measurement, Outcome, RunFailure
from validation import ResultValidator
from workload import Workload


def get_cache_directory(workload: Workload) -> Path:
    return Path("saved", workload.name)


def build_cache_key(workload: Workload) -> list[str]:
    """Returns the values that invalidate the cached record when they change."""
    return [workload.sql, *workload.sql_for.values(), str(workload.order), *map(version, ENGINES)]


def save_baseline(workload: Workload, outcomes: dict[str, Outcome], validator: ResultValidator) -> None:
    directory = get_cache_directory(workload)
    directory.mkdir(parents=True, exist_ok=True)
    validator.save(directory)
    measurements = {engine: asdict(outcomes[engine]) for engine in ENGINES}
    record = {"subject": build_cache_key(workload), "time": time.strftime("%Y-%m-%d %H:%M"), "figures": measurements}
    (directory / "figures.json").write_text(json.dumps(record))


def load_baseline(workload: Workload, validator: ResultValidator) -> tuple[dict[str, Outcome], str] | None:
    """Returns the cached outcomes and their timestamp if still valid, and loads their result into `validator`."""
    path = get_cache_directory(workload) / "figures.json"
    if not path.exists() or (record := json.loads(path.read_text()))["subject"] != build_cache_key(workload):
        return None
    validator.load(path.parent)
    measurements = record["figures"].items()
    return {
        engine: RunFailure(**fields) if "reason" in fields else Measurement(**fields) for engine, fields in measurements
    }, record["time"]
