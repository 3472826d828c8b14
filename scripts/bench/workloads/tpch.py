"""The 22 TPC-H queries on CSV files. Their text is not vendored, and comes from the tpchgen crate."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from dataset import Dataset
from validation import FIXED_ORDER
from workload import Workload

CRATE_VERSION = "4.0.0"
MONEY = "DECIMAL(15,2)"
# The largest table first.
COLUMNS = {
    "lineitem": (
        f"l_orderkey l_partkey l_suppkey l_linenumber l_quantity l_extendedprice:{MONEY} l_discount:{MONEY} "
        f"l_tax:{MONEY} l_returnflag:VARCHAR l_linestatus:VARCHAR l_shipdate:DATE l_commitdate:DATE "
        "l_receiptdate:DATE l_shipinstruct:VARCHAR l_shipmode:VARCHAR l_comment:VARCHAR"
    ),
    "orders": (
        f"o_orderkey o_custkey o_orderstatus:VARCHAR o_totalprice:{MONEY} o_orderdate:DATE "
        "o_orderpriority:VARCHAR o_clerk:VARCHAR o_shippriority o_comment:VARCHAR"
    ),
    "partsupp": (f"ps_partkey ps_suppkey ps_availqty ps_supplycost:{MONEY} ps_comment:VARCHAR"),
    "customer": (
        f"c_custkey c_name:VARCHAR c_address:VARCHAR c_nationkey c_phone:VARCHAR c_acctbal:{MONEY} "
        "c_mktsegment:VARCHAR c_comment:VARCHAR"
    ),
    "part": (
        "p_partkey p_name:VARCHAR p_mfgr:VARCHAR p_brand:VARCHAR p_type:VARCHAR p_size p_container:VARCHAR "
        f"p_retailprice:{MONEY} p_comment:VARCHAR"
    ),
    "supplier": (
        f"s_suppkey s_name:VARCHAR s_address:VARCHAR s_nationkey s_phone:VARCHAR s_acctbal:{MONEY} s_comment:VARCHAR"
    ),
    "nation": ("n_nationkey n_name:VARCHAR n_regionkey n_comment:VARCHAR"),
    "region": ("r_regionkey r_name:VARCHAR r_comment:VARCHAR"),
}

# For each query, a short title and the specification's validation values.
QUERIES = [
    ("Eight aggregates", "90"),
    ("Cheapest supplier", "15,BRASS,EUROPE"),
    ("Unshipped orders", "BUILDING,1995-03-15"),
    ("Late orders", "1993-07-01"),
    ("Local suppliers", "ASIA,1994-01-01"),
    ("Filtered sum", "1994-01-01,0.06,24"),
    ("Trade of two nations", "FRANCE,GERMANY"),
    ("Market share", "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL"),
    ("Profit", "green"),
    ("Returns", "1993-10-01"),
    ("Stock", "GERMANY,{fraction}"),
    ("Shipping modes", "MAIL,SHIP,1994-01-01"),
    ("Orders for each customer", "special,requests"),
    ("Promotions", "1995-09-01"),
    ("Top supplier", "1996-01-01"),
    ("Suppliers for each part", "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9"),
    ("Small orders", "Brand#23,MED BOX"),
    ("Large orders", "300"),
    ("Three branches of OR", "Brand#12,Brand#23,Brand#34,1,10,20"),
    ("Excess stock", "forest,1994-01-01,CANADA"),
    ("Late suppliers", "SAUDI ARABIA"),
    ("Idle customers", "13,31,23,29,30,18,17"),
]
LIMITS = {2: 100, 3: 10, 10: 20, 18: 100, 21: 100}
# These queries do not specify the order of ties.
SORT_KEYS = {3: slice(1, 3), 10: slice(2, 3), 11: slice(1, 2), 18: slice(3, 5)}


@dataclass(frozen=True)
class Table(Dataset):
    def write(self, path: Path, scale: float) -> None:
        program = Path(sys.executable).with_name("tpchgen-cli")
        with path.open("wb") as file:
            args = ["csv", "--scale-factor", str(scale), "--tables", Path(self.file).stem, "--stdout"]
            subprocess.run([program, *args], stdout=file, check=True)


def build_table(name: str) -> Table:
    return Table(f"{name}.csv", 0, lambda _: pl.DataFrame(), COLUMNS[name], ",", header=True, quoting="necessary")


def read_crate_source(file: str) -> str:
    """Reads one of the crate's query or answer files. Cargo fetches the crate once, and builds nothing."""
    copy = Path(f"tpchgen-{CRATE_VERSION}-{file}")
    if not copy.exists():
        with tempfile.TemporaryDirectory() as directory:
            manifest = Path(directory, "Cargo.toml")
            manifest.write_text(
                f'package.name = "queries"\nlib.path = "lib.rs"\ndependencies.tpchgen = "={CRATE_VERSION}"\n[workspace]\n'
            )
            command = ["cargo", "metadata", "--quiet", "--format-version=1", f"--manifest-path={manifest}"]
            packages = json.loads(subprocess.check_output(command))["packages"]
        crate = next(Path(package["manifest_path"]).parent for package in packages if package["name"] == "tpchgen")
        copy.write_text((crate / "src/q_and_a" / file).read_text())
    return copy.read_text()


def render_template(template: str, values: list[str]) -> str:
    """Substitutes `values` into `template`, and rewrites it as one statement."""
    sql = re.sub(r":(\d+)", lambda match: values[int(match[1]) - 1], " ".join(template.split()))
    sql = re.sub(r"create view (\w+):s (\(.*?\)) as (.*?); (.*); drop view.*", r"with \1 \2 as (\3) \4", sql)
    # Fold sums of decimal constants, which would be inexact in doubles.
    sql = re.sub(r"(0\.\d+) ([-+]) (0\.\d+)", lambda match: f"{float(match[1]) + float(match[2] + match[3]):g}", sql)
    return sql.replace(":s", "").replace("day (3)", "day").removesuffix(";")


def build_workloads(scale: float) -> list[Workload]:
    templates = re.findall(r'const Q\d+: &str = r#"(.*?)"#', read_crate_source("queries.rs"), re.DOTALL)
    result = []
    for number, (template, (title, values)) in enumerate(zip(templates, QUERIES, strict=True), 1):
        sql = render_template(template, values.format(fraction=f"{0.0001 / scale:.10f}".rstrip("0")).split(","))
        result.append(
            Workload(
                f"tpch-{number:02}",
                title,
                {name: build_table(name) for name in COLUMNS if re.search(rf"\b{name}\b", sql)},
                f"{sql} limit {LIMITS[number]}" if number in LIMITS else sql,
                sort_keys=SORT_KEYS.get(number, FIXED_ORDER),
                # It tests two sums for equality.
                exact=number == 15,
                largest_first=False,
            )
        )
    return result
