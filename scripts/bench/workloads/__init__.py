"""The workloads that are timed against other engines, by suite. A workload's name starts with its suite's."""

from collections.abc import Callable

from workload import Workload
from workloads import flags, groups, shapes, star, stations, text, tpch

# Each takes the scale.
SUITES: dict[str, Callable[[float], list[Workload]]] = {
    "main": lambda _: flags.MAIN,
    "wide": lambda _: flags.WIDE,
    "tpch": tpch.build_workloads,
    "star": lambda _: star.WORKLOADS,
    "groups": lambda _: groups.WORKLOADS,
    "stations": lambda _: stations.WORKLOADS,
    "text": lambda _: text.WORKLOADS,
    "shapes": lambda _: shapes.WORKLOADS,
}


def find_workload(name: str, scale: float) -> Workload:
    return next(workload for workload in SUITES[name.partition("-")[0]](scale) if workload.name == name)
