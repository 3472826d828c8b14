#!/bin/sh
# Builds the programs into dist/, runs both example jobs on testdata/ as pipes, and checks the results.
set -eu
cd "$(dirname "$0")/.."
scripts/dist.sh --binaries-only
PATH=$PWD/dist:$PATH
cd testdata

check_output() {
  printf '\n%s\n%s\n' "$1" "$3"
  printf '%s\n' "$3" | diff "$2" - || { echo "smoke.sh: the output differs from testdata/$2" >&2 && exit 1; }
}

joined=$(join-mapper --columns user,movie,rating,time \
  --table movies.txt --columns movie,title+,genres --on movie --select time,title <ratings.txt)
latest=$(printf '%s\n' "$joined" | sort -r | topn-reducer -n 10 --date 1 --select 2,1)
check_output 'The 10 latest ratings:' latest.expected "$latest"

orders=$(join-mapper --table pd.txt --on 2=1 --select 1,pd.2,3 <order.txt)
check_output 'Orders with product names:' orders.expected "$orders"

printf '\nBoth jobs gave the expected output.\n'
