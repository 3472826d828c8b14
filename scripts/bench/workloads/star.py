"""A fact table and four dimension tables, modelled on the Star Schema Benchmark."""

from datetime import date

import numpy as np
import polars as pl

from dataset import (
    MILLION,
    create_rng,
    define_csv,
    format_labels,
    generate_sentences,
    generate_vocabulary,
    sample_uniform,
)
from workload import Workload

CUSTOMERS, SUPPLIERS, PARTS = 30_000, 2_000, 200_000
REGIONS = pl.Series(["AFRICA", "AMERICA", "ASIA", "EUROPE", "MIDDLE EAST"])


def generate_days(_rows: int) -> pl.DataFrame:
    day = pl.date_range(date(1992, 1, 1), date(1998, 12, 31))
    return pl.select(
        d_key=day.dt.strftime("%Y%m%d").cast(pl.Int64),
        d_weekday=day.dt.strftime("%A"),
        d_year=day.dt.year(),
        d_month=day.dt.strftime("%b%Y"),
        d_week=day.dt.week(),
    )


def generate_companies(prefix: str, count: int) -> pl.DataFrame:
    """Each is in one of 250 cities, 25 nations and 5 regions."""
    rng, keys = create_rng(count), np.arange(1, count + 1)
    city = rng.integers(0, 250, count)
    columns = {
        "key": keys,
        "name": format_labels("Firm#", keys, 9),
        "address": generate_sentences(rng, generate_vocabulary(rng, 1000, 4), 4, count),
        "city": format_labels("CITY-", city, 3),
        "nation": format_labels("NATION-", city // 10, 2),
        "region": REGIONS.gather(city // 50),
    }
    return pl.DataFrame({f"{prefix}_{name}": values for name, values in columns.items()})


def generate_parts(_rows: int) -> pl.DataFrame:
    rng = create_rng(20)
    brand = rng.integers(0, 1000, PARTS)
    return pl.DataFrame(
        {
            "p_key": np.arange(1, PARTS + 1),
            "p_name": generate_sentences(rng, generate_vocabulary(rng, 1000, 4), 5, PARTS),
            "p_maker": format_labels("MAKER#", brand // 200),
            "p_category": format_labels("CATEGORY#", brand // 40, 2),
            "p_brand": format_labels("BRAND#", brand, 3),
            "p_size": rng.integers(1, 51, PARTS),
        }
    )


def generate_sales(rows: int) -> pl.DataFrame:
    rng, day_keys = create_rng(21), generate_days(0)["d_key"]
    # An order has four lines, which share its customer and its day.
    order, part = np.arange(rows) // 4, rng.integers(1, PARTS + 1, rows)
    day = rng.integers(0, len(day_keys) - 90, rows)[order]
    quantity, discount, price = rng.integers(1, 51, rows), rng.integers(0, 11, rows), 90_000 + part % 110_000
    return pl.DataFrame(
        {
            "orderkey": order + 1,
            "line": np.arange(rows) % 4 + 1,
            "custkey": rng.integers(1, CUSTOMERS + 1, rows)[order],
            "partkey": part,
            "suppkey": rng.integers(1, SUPPLIERS + 1, rows),
            "orderday": day_keys.gather(day),
            "priority": sample_uniform(
                rng, ["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW"], rows
            ).gather(order),
            "shippriority": np.zeros(rows, np.int64),
            "quantity": quantity,
            "price": quantity * price,
            "ordertotal": rng.integers(100_000, 50_000_000, rows)[order],
            "discount": discount,
            "revenue": quantity * price * (100 - discount) // 100,
            "supplycost": price * 6 // 10,
            "tax": rng.integers(0, 9, rows),
            "commitday": day_keys.gather(day + rng.integers(30, 91, rows)),
            "shipmode": sample_uniform(rng, ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"], rows),
        }
    )


COMPANY = "{0}_key {0}_name:VARCHAR {0}_address:VARCHAR {0}_city:VARCHAR {0}_nation:VARCHAR {0}_region:VARCHAR"
SALES = define_csv(
    "star-sales.csv",
    6 * MILLION,
    generate_sales,
    "orderkey line custkey partkey suppkey orderday priority:VARCHAR shippriority quantity price ordertotal discount "
    "revenue supplycost tax commitday shipmode:VARCHAR",
)
PART = "p_key p_name:VARCHAR p_maker:VARCHAR p_category:VARCHAR p_brand:VARCHAR p_size"
DIMENSIONS = {
    "parts": define_csv("star-parts.csv", 0, generate_parts, PART),
    "customers": define_csv("star-customers.csv", 0, lambda _: generate_companies("c", CUSTOMERS), COMPANY.format("c")),
    "suppliers": define_csv("star-suppliers.csv", 0, lambda _: generate_companies("s", SUPPLIERS), COMPANY.format("s")),
    "days": define_csv("star-days.csv", 0, generate_days, "d_key d_weekday:VARCHAR d_year d_month:VARCHAR d_week"),
}
KEYS = {
    "parts": "partkey = p_key",
    "customers": "custkey = c_key",
    "suppliers": "suppkey = s_key",
    "days": "orderday = d_key",
}


def build_workload(name: str, title: str, select: str, tables: str, clauses: str) -> Workload:
    joins = " ".join(f"JOIN {table} ON {KEYS[table]}" for table in tables.split())
    inputs = {"sales": SALES} | {table: DIMENSIONS[table] for table in tables.split()}
    return Workload(f"star-{name}", title, inputs, f"SELECT {select}\nFROM sales {joins}\n{clauses}")


WORKLOADS = [
    build_workload(
        "year",
        "One table, one sum",
        "sum(price * discount) AS gain",
        "days",
        "WHERE d_year = 1993 AND discount BETWEEN 1 AND 3 AND quantity < 25",
    ),
    build_workload(
        "brands",
        "Three tables, 280 groups",
        "d_year, p_brand, sum(revenue) AS total",
        "parts suppliers days",
        "WHERE p_category = 'CATEGORY#07' AND s_region = 'AMERICA' GROUP BY d_year, p_brand ORDER BY d_year, p_brand",
    ),
    build_workload(
        "nations",
        "Three tables, 150 groups",
        "c_nation, s_nation, d_year, sum(revenue) AS total",
        "customers suppliers days",
        "WHERE c_region = 'ASIA' AND s_region = 'ASIA' AND d_year BETWEEN 1992 AND 1997\n"
        "GROUP BY c_nation, s_nation, d_year ORDER BY d_year, total DESC, c_nation, s_nation",
    ),
    build_workload(
        "cities",
        "Three tables, few rows kept",
        "c_city, s_city, d_year, sum(revenue) AS total",
        "customers suppliers days",
        "WHERE c_city IN ('CITY-181', 'CITY-185') AND s_nation = 'NATION-18' AND d_year <= 1997\n"
        "GROUP BY c_city, s_city, d_year ORDER BY d_year, total DESC, c_city, s_city",
    ),
    build_workload(
        "profit",
        "Four tables, 35 groups",
        "d_year, c_nation, sum(revenue - supplycost) AS profit",
        "suppliers customers parts days",
        "WHERE c_region = 'AMERICA' AND s_region = 'AMERICA' AND p_maker IN ('MAKER#0', 'MAKER#1')\n"
        "GROUP BY d_year, c_nation ORDER BY d_year, c_nation",
    ),
    build_workload(
        "all",
        "Four tables, every row kept",
        "d_year, c_region, s_region, p_maker, sum(revenue - supplycost) AS profit, count(*) AS n",
        "suppliers customers parts days",
        "GROUP BY d_year, c_region, s_region, p_maker ORDER BY d_year, c_region, s_region, p_maker",
    ),
]
