"""Runs a query with mapjoin's programs, and returns its rows as lists of strings."""

import json
import re
import subprocess
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

REDUCE_TASK = {"mapreduce_task_ismap": "false", "mapreduce_job_reduces": "1"}


class CheckFailure(Exception):
    pass


@dataclass
class ProgramRunner:
    bin_dir: Path
    # Holds the table files.
    directory: Path

    def run_program(self, program, *arguments, stdin=b"", env=None):
        command = [self.bin_dir / program, *arguments]
        try:
            process = subprocess.run(
                command, check=False, input=stdin, capture_output=True, cwd=self.directory, env=env or {}, timeout=60
            )
        except subprocess.TimeoutExpired:
            raise CheckFailure(f"{program} timed out after 60 s") from None
        if process.returncode:
            raise CheckFailure(f"status {process.returncode}: {process.stderr.decode(errors='replace').strip()}")
        return process.stdout

    def write_file(self, name, content):
        # Some file systems sync to disk when a file is overwritten.
        (self.directory / name).unlink(missing_ok=True)
        (self.directory / name).write_bytes(content)

    def run_local(self, query, as_json):
        """Runs `query` with `mapjoin local`. Only JSON distinguishes NULL (None) from empty text."""
        self.write_file("query.sql", query.encode())
        output = self.run_program("mapjoin", "local", "--sql", "query.sql", "--format", "jsonl" if as_json else "tsv")
        if not as_json:
            return parse_rows(output)
        return [list(json.loads(line, parse_int=str, parse_float=str).values()) for line in output.splitlines()]

    def run_map_reduce(self, random):
        """Runs the last query with several mappers and a reducer, and returns its rows.

        Returns None if the query needs several jobs.
        """
        job_file = self.run_program("mapjoin", "explain", "--sql", "query.sql")
        stdin_match = re.search(r"^-- Pipe in: (.*)$", job_file.decode(), re.MULTILINE)
        if not stdin_match or b"/dev/stdin" not in job_file:
            return None
        self.write_file("job.sql", job_file)
        lines = (self.directory / stdin_match[1]).read_bytes().splitlines(keepends=True)
        split_offsets = [0, *sorted(random.choices(range(len(lines) + 1), k=random.randint(0, 2))), len(lines)]
        map_output = []
        for start, end in pairwise(split_offsets):
            output = self.run_program("join-mapper", "--sql", "job.sql", stdin=b"".join(lines[start:end]))
            map_output += [line + b"\n" for line in output.split(b"\n")[:-1]]
        random.shuffle(map_output)
        is_task = b"-- Map only." not in job_file and random.random() < 0.5
        if is_task:
            map_output.sort(key=lambda line: line.rstrip(b"\n").split(b"\t")[0])
        env = REDUCE_TASK if is_task else None
        return parse_rows(self.run_program("topn-reducer", "--sql", "job.sql", stdin=b"".join(map_output), env=env))


def parse_rows(output):
    return [line.split("\t") for line in output.decode(errors="replace").split("\n")[:-1]]
