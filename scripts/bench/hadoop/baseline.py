"""The two jobs as plain Streaming scripts.

usage: baseline.py latest TABLE | replace TABLE | top
"""

import sys
from datetime import UTC, datetime


def load_table(path: str, delimiter: str) -> dict[str, str]:
    with open(path, encoding="utf-8") as table:
        return {fields[0]: fields[1] for fields in (line.rstrip("\n").split(delimiter) for line in table)}


def map_latest(path: str) -> None:
    titles = load_table(path, ":")
    for line in sys.stdin:
        _, movie, _, time = line.rstrip("\n").split(":")
        if movie in titles:
            sys.stdout.write(f"{time}\t{titles[movie]}\n")


def map_replace(path: str) -> None:
    products = load_table(path, "\t")
    for line in sys.stdin:
        order, product, amount = line.split("\t")
        if product in products:
            sys.stdout.write(f"{order}\t{products[product]}\t{amount}")


def reduce_top_n() -> None:
    for number, line in enumerate(sys.stdin):
        if number < 10:
            time, title = line.rstrip("\n").split("\t")
            print(f"{title}\t{datetime.fromtimestamp(int(time), UTC):%Y-%m-%d %H:%M:%S}")


if __name__ == "__main__":
    if sys.argv[1] == "top":
        reduce_top_n()
    else:
        {"latest": map_latest, "replace": map_replace}[sys.argv[1]](sys.argv[2])
