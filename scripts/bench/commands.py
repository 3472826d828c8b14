"""The shell commands that run a workload on mapjoin."""

import re
import shlex
import subprocess
from pathlib import Path

from timing import OUTPUT
from workload import Flags, Workload

LOCAL, PIPE, CAT = "`mapjoin local`", "Pipe", "Pipe from `cat`"


def build_local_command(workload: Workload, options: str = "") -> str:
    return f"mapjoin local -q {options} --sql {workload.sql_file} > {OUTPUT}"


def build_sql_commands(workload: Workload) -> dict[str, str]:
    job = Path(f"{workload.name}.job.sql")
    explain = f"mapjoin explain --sql {workload.sql_file} > {job}"
    if subprocess.run(explain, shell=True, stderr=subprocess.DEVNULL, check=False).returncode != 0:
        # The command fails again as the pipe's command, which reports its message.
        return {LOCAL: build_local_command(workload), PIPE: explain}
    plan = job.read_text()
    streamed = re.search(r"^-- Pipe in: (.+)$", plan, re.MULTILINE)
    if not streamed:
        return {LOCAL: build_local_command(workload)}
    reduce = "" if re.search(r"^-- Map only\.", plan, re.MULTILINE) else f"| topn-reducer --sql {job}"
    return {
        LOCAL: build_local_command(workload),
        PIPE: f"join-mapper --sql {job} < {shlex.quote(streamed[1])} {reduce} > {OUTPUT}",
    }


def build_flag_commands(flags: Flags, stdin: str) -> dict[str, str]:
    reduce = flags.reducer and f"| topn-reducer {flags.reducer}"
    return {
        LOCAL: f"mapjoin local -q --input {stdin} {flags.build_args()} > {OUTPUT}",
        PIPE: f"join-mapper {flags.mapper} < {stdin} {reduce} > {OUTPUT}",
        CAT: f"cat {stdin} | join-mapper {flags.mapper} {reduce} > {OUTPUT}",
    }


def build_commands(workload: Workload) -> dict[str, dict[str, str]]:
    """Returns the workload's commands, by table row and column."""
    label, commands = f"{workload.name}: {workload.title}", {}
    if workload.flags:
        commands[f"{label}, by flags" if workload.by_sql else label] = build_flag_commands(
            workload.flags, workload.streamed
        )
    if workload.by_sql:
        commands[f"{label}, by SQL" if workload.flags else label] = build_sql_commands(workload)
    return commands


def list_modes(workloads: list[Workload]) -> list[str]:
    return [LOCAL, PIPE, CAT] if any(workload.flags for workload in workloads) else [LOCAL, PIPE]
