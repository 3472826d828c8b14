#!/usr/bin/env bash
# Times mapjoin against other tools that do the same job. See docs/performance.md.
# usage: bench.sh [SUITE ...] [--only REGEX] [--runs N] [--scale FRACTION] [--chart FILE.svg]
#                 [--saved-peers | --against DIRECTORY | --prepare]
# The suites are main, wide, tpch, star, groups, stations, text, shapes, threads, pipe, hadoop, yarn, client and spark.
# It builds the programs, unless MAPJOIN_BIN names a directory that contains them.
# It needs Python, GNU time, mawk and micromamba, and for Hadoop a JDK and Maven. It installs the rest.
set -euo pipefail
[[ -z ${MAPJOIN_BIN-} ]] || MAPJOIN_BIN=$(realpath -e "$MAPJOIN_BIN")
cd "$(dirname "$0")/.."
home=$PWD/target/bench

if [[ -z ${MAPJOIN_BIN-} ]]; then
  scripts/dist.sh --binaries-only
  MAPJOIN_BIN=$PWD/dist
fi
if ! cmp --silent scripts/bench/requirements.txt "$home/venv/requirements.txt"; then
  python3 -m venv "$home/venv"
  "$home/venv/bin/pip" install --quiet --requirement scripts/bench/requirements.txt
  cp scripts/bench/requirements.txt "$home/venv"
fi
[[ -x $home/tsv-utils/bin/tsv-join ]] || micromamba create --quiet --yes --prefix "$home/tsv-utils" --channel conda-forge tsv-utils

export MAPJOIN_BIN PATH=$MAPJOIN_BIN:$PWD/tests/hadoop/bin:$PATH:$home/tsv-utils/bin
exec "$home/venv/bin/python" scripts/bench/main.py --home "$home" "$@"
