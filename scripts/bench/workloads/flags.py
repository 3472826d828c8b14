"""The jobs that flags can express, each also as SQL and as a Polars query."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl
from polars import col

from validation import ANY_ORDER
from workload import Flags, Workload
from workloads.flags_data import DATASETS


def build_workload(
    name: str, title: str, files: str, mapper: str, reducer: str, sql: str, query: Callable[..., pl.LazyFrame]
) -> Workload:
    """The first of `files` is stdin. The SQL names them a, b, c and d."""
    inputs = {alias: DATASETS[file] for alias, file in zip("abcd", files.split())}
    workload = Workload(name, title, inputs, sql, flags=Flags(mapper, reducer), polars=query)
    # The engines order numbered groups by value, and the flags by bytes.
    return replace(workload, sort_keys=ANY_ORDER) if "--per" in reducer else workload


def override_sql(workload: Workload, sql: str) -> Workload:
    """Overrides the query for DuckDB and DataFusion with the optimised `sql`."""
    return replace(workload, sql_for={"DuckDB": sql, "DataFusion": sql.replace("epoch_ms", "to_timestamp_millis")})


def select_top_n(frame: pl.LazyFrame, count: int, value: str, tie_breaker: str) -> pl.LazyFrame:
    return frame.sort([value, tie_breaker], descending=[True, False]).head(count)


def build_movie_join_args(table: str = "movies.txt") -> str:
    return f"--columns user,movie,rating,time --table {table} --columns movie,title+,genres --on movie"


def build_latest_workload(name: str, title: str, files: str, count: int = 10) -> Workload:
    ranking = f"FROM a JOIN b USING (movie) ORDER BY time DESC, title LIMIT {count}"
    workload = build_workload(
        name,
        title,
        files,
        f"{build_movie_join_args(files.split()[1])} --select time,title --top {count}",
        f"-n {count} --date 1 --select 2,1",
        f"SELECT title, epoch_ms(time * 1000) {ranking}",
        lambda a, b: select_top_n(a.join(b, on="movie"), count, "time", "title").select("title", pl.from_epoch("time")),
    )
    top_rows = f"SELECT title, time {ranking}"
    return override_sql(workload, f"SELECT title, epoch_ms(time * 1000) FROM ({top_rows}) ORDER BY time DESC, title")


def build_replace_workload(name: str, title: str, files: str, options: str = "") -> Workload:
    table = files.split()[1]
    return build_workload(
        name,
        title,
        files,
        f"--table {table} --on 2=1 --select 1,{table}.2,3 {options}",
        "",
        "SELECT id, name, amount FROM a JOIN b USING (product)",
        lambda a, b: a.join(b, on="product").select("id", "name", "amount"),
    )


def build_ratings_workload(
    name: str, title: str, mapper: str, reducer: str, sql: str, query: Callable[..., pl.LazyFrame]
) -> Workload:
    return build_workload(
        name, title, "ratings10.txt movies.txt", f"{build_movie_join_args()} {mapper}", reducer, sql, query
    )


MAIN = [
    build_latest_workload("main-latest", "Latest 10", "ratings.txt movies.txt"),
    build_latest_workload("main-rising", "Latest 10, times in rising order", "rising.txt movies.txt"),
    build_latest_workload("main-quoted", "Latest 10, every field quoted", "quoted.csv movies.csv"),
    override_sql(
        build_workload(
            "main-mean",
            "Best mean of at least 100 ratings",
            "ratings.txt movies.txt",
            f"{build_movie_join_args()} --select movie,title,rating --mean rating",
            "--mean 3 --min-count 100 --select 1,2,count",
            "SELECT movie, title, count(*) AS n FROM a JOIN b USING (movie) GROUP BY movie, title "
            "HAVING count(*) >= 100 ORDER BY avg(rating) DESC, movie::VARCHAR LIMIT 10",
            lambda a, b: select_top_n(
                a.group_by("movie")
                .agg(col("rating").mean(), n=pl.len())
                .filter(col("n") >= 100)
                .join(b, on="movie")
                .with_columns(col("movie").cast(pl.String)),
                10,
                "rating",
                "movie",
            ).select("movie", "title", "n"),
        ),
        "SELECT movie, title, n FROM (SELECT movie, avg(rating) AS mean, count(*) AS n FROM a GROUP BY movie) "
        "JOIN b USING (movie) WHERE n >= 100 ORDER BY mean DESC, movie::VARCHAR LIMIT 10",
    ),
    build_replace_workload("main-replace", "Replace ids", "order.txt pd.txt"),
    build_replace_workload("main-skus", "Replace ids, 3 million 18-byte keys", "sku-orders.txt skus.txt"),
]

OTHER_OPTIONS = [
    build_latest_workload("wide-colons", "`::`", "ratings.dat movies.dat"),
    build_replace_workload("wide-crlf", "CRLF", "crlf.txt pd.txt"),
    build_replace_workload("wide-some-columns", "3 of 20 columns", "wide.csv pd.txt"),
    build_workload(
        "wide-all-columns",
        "All of 20 columns",
        "wide.csv pd.txt",
        "--table pd.txt --on 2=1",
        "",
        "SELECT a.*, name FROM a JOIN b ON a.product = b.product",
        lambda a, b: a.join(b, on="product"),
    ),
    build_replace_workload("wide-long-keys", "64-byte keys", "long-orders.txt long.txt"),
    build_replace_workload("wide-ignore-case", "`--ignore-case`", "long-orders.txt long.txt", "-i"),
    build_workload(
        "wide-composite",
        "Composite key",
        "shop-orders.txt stock.txt",
        "--table stock.txt --on 2=1,4=3 --select 1,stock.2,3",
        "",
        "SELECT id, name, amount FROM a JOIN b USING (product, shop)",
        lambda a, b: a.join(b, on=["product", "shop"]).select("id", "name", "amount"),
    ),
    build_workload(
        "wide-tables",
        "Three tables",
        "ratings10.txt movies.txt users.txt cities.txt",
        f"{build_movie_join_args()} --table users.txt --on 1=1 --table cities.txt --on users.2=1 "
        "--select title,cities.2,rating",
        "",
        "SELECT title, place, rating FROM a JOIN b USING (movie) JOIN c USING (user) JOIN d USING (city)",
        lambda a, b, c, d: (
            a.join(b, on="movie").join(c, on="user").join(d, on="city").select("title", "place", "rating")
        ),
    ),
    build_workload(
        "wide-anti",
        "`--anti`",
        "ratings10.txt pd.txt",
        "--table pd.txt --on 1=1 --anti",
        "",
        "SELECT * FROM a ANTI JOIN b ON user = product",
        lambda a, b: a.join(b, left_on="user", right_on="product", how="anti"),
    ),
    build_ratings_workload(
        "wide-where",
        "`--where`",
        "--where 'rating>=4' --where genres~War --select user,title",
        "",
        "SELECT user, title FROM a JOIN b USING (movie) WHERE rating >= 4 AND contains(genres, 'War')",
        lambda a, b: (
            a.join(b, on="movie")
            .filter(col("rating") >= 4, col("genres").str.contains("War", literal=True))
            .select("user", "title")
        ),
    ),
    build_ratings_workload(
        "wide-explode",
        "`--explode`, `--count`",
        "--explode 'genres=|' --select genres --count",
        "--count",
        "SELECT genre, count(*) AS n FROM a JOIN (SELECT movie, unnest(string_split(genres, '|')) AS genre FROM b) "
        "USING (movie) GROUP BY genre ORDER BY n DESC, genre LIMIT 10",
        lambda a, b: select_top_n(
            a.join(b.with_columns(col("genres").str.split("|")).explode("genres"), on="movie").group_by("genres").len(),
            10,
            "len",
            "genres",
        ),
    ),
    build_ratings_workload(
        "wide-date",
        "`--date` on every row",
        "--date time --select title,time",
        "",
        "SELECT title, make_timestamp(time * 1000000) FROM a JOIN b USING (movie)",
        lambda a, b: a.join(b, on="movie").select("title", pl.from_epoch("time")),
    ),
    build_workload(
        "wide-by-date",
        "Ranking by dates",
        "iso.txt movies.txt",
        f"{build_movie_join_args()} --select time,title --top 10",
        "-n 10",
        "SELECT time, title FROM a JOIN b USING (movie) ORDER BY time DESC, title LIMIT 10",
        lambda a, b: select_top_n(a.join(b, on="movie"), 10, "time", "title").select("time", "title"),
    ),
    build_workload(
        "wide-parse-date",
        "`--parse-date`",
        "day-first.txt movies.txt",
        f"{build_movie_join_args()} --select time,title --top 10 --parse-date '%d/%m/%Y %H:%M:%S'",
        "--parse-date '%d/%m/%Y %H:%M:%S'",
        "SELECT time, title FROM a JOIN b USING (movie) "
        "ORDER BY strptime(time, '%d/%m/%Y %H:%M:%S') DESC, title LIMIT 10",
        lambda a, b: select_top_n(
            a.join(b, on="movie").with_columns(at=col("time").str.to_datetime("%d/%m/%Y %H:%M:%S")), 10, "at", "title"
        ).select("time", "title"),
    ),
    build_ratings_workload(
        "wide-per-1",
        "`--per`, best 1 in each of a million partitions",
        "--select user,time,title --per user --by time --top 1",
        "--per 1 --by 2 -n 1",
        "SELECT user, time, title FROM a JOIN b USING (movie) "
        "QUALIFY row_number() OVER (PARTITION BY user ORDER BY time DESC) = 1 ORDER BY user",
        lambda a, b: (
            a.join(b, on="movie").group_by("user").agg(col("time").max(), col("title").max_by("time")).sort("user")
        ),
    ),
    build_ratings_workload(
        "wide-per-3",
        "`--per`, best 3 in each of a million partitions",
        "--select user,time --per user --by time --top 3",
        "--per 1 --by 2 -n 3",
        "SELECT user, unnest(max(time, 3)) FROM a JOIN b USING (movie) GROUP BY user ORDER BY user",
        lambda a, b: a.join(b, on="movie").group_by("user").agg(col("time").top_k(3)).sort("user").explode("time"),
    ),
    build_ratings_workload(
        "wide-sum",
        "`--sum`, a million groups",
        "--select user,rating --sum rating",
        "--sum 2",
        "SELECT user, sum(rating) AS total FROM a JOIN b USING (movie) GROUP BY user "
        "ORDER BY total DESC, user::VARCHAR LIMIT 10",
        lambda a, b: select_top_n(
            a.join(b, on="movie").group_by("user").agg(col("rating").sum()).with_columns(col("user").cast(pl.String)),
            10,
            "rating",
            "user",
        ),
    ),
    build_latest_workload("wide-long-top", "`-n 100000`", "ratings10.txt movies.txt", 100_000),
    build_ratings_workload(
        "wide-ties",
        "Five ranked values",
        "--select rating,title --top 10",
        "-n 10",
        "SELECT rating, title FROM a JOIN b USING (movie) ORDER BY rating DESC, title LIMIT 10",
        lambda a, b: select_top_n(a.join(b, on="movie"), 10, "rating", "title").select("rating", "title"),
    ),
]
WIDE = [replace(workload, by_sql=False) for workload in OTHER_OPTIONS]
