"""The files of the jobs that flags can express: ratings, orders and their tables."""

import numpy as np
import polars as pl

from dataset import MILLION, TIME_FORMAT, Dataset, create_rng

MOVIES, PRODUCTS = 60_000, 100_000
GENRES = ["Action", "Comedy", "Crime", "Drama", "Family", "Horror", "Mystery", "Romance", "War", "Western"]
WORDS = ["Quiet", "Harbour", "Moth", "Return", "Owl", "Salt", "Road", "Nine", "Lanterns", "Paper", "Comet", "Thaw"]


def generate_phrases(words: list[str], separator: str, max_words: int, count: int) -> list[str]:
    rng = create_rng(max_words)
    index_rows, lengths = rng.integers(0, len(words), (count, max_words)), rng.integers(1, max_words + 1, count)
    return [separator.join(words[word] for word in indices[:length]) for indices, length in zip(index_rows, lengths)]


def generate_ratings(rows: int) -> pl.DataFrame:
    rng = create_rng(10)
    # A few movies get most of the ratings, and the times cross from 9 digits to 10.
    movie = create_rng(11).permutation(MOVIES)[(rng.random(rows) ** 3 * MOVIES).astype(np.int64)] + 1
    return pl.DataFrame(
        {
            "user": rng.integers(1, 1_000_001, rows),
            "movie": movie,
            "rating": rng.integers(1, 6, rows),
            "time": rng.integers(800_000_000, 1_600_000_000, rows),
        }
    )


def generate_movies(_rows: int) -> pl.DataFrame:
    titles = [
        f"{title} {number} ({1930 + number % 90})"
        for number, title in enumerate(generate_phrases(WORDS, " ", 4, MOVIES))
    ]
    return pl.DataFrame(
        {"movie": range(1, MOVIES + 1), "title": titles, "genres": generate_phrases(GENRES, "|", 3, MOVIES)}
    )


def generate_orders(rows: int, product_count: int = PRODUCTS) -> pl.DataFrame:
    rng = create_rng(12)
    product, amount = rng.integers(1, product_count + 1, rows), rng.integers(1, 100, rows)
    return pl.DataFrame({"id": np.arange(1, rows + 1), "product": product, "amount": amount})


def generate_products(count: int) -> pl.DataFrame:
    numbers = pl.DataFrame({"product": create_rng(13).permutation(count) + 1})
    return numbers.with_columns(name=pl.format("product-{}", "product"))


def encode_product_keys(frame: pl.DataFrame, length: int) -> pl.DataFrame:
    """Converts the product numbers to codes of `length` bytes."""
    code = (pl.col("product") * 2_654_435_761 % 10**12).cast(pl.String).str.zfill(length - 4)
    return frame.with_columns(product=pl.format("SKU-{}", code))


def split_product_key(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(product=pl.col("product") // 100, shop=pl.col("product") % 100)


def generate_wide_orders(rows: int) -> pl.DataFrame:
    return generate_orders(rows).with_columns(
        **{f"c{n}": create_rng(100 + n).integers(0, 10 ** (1 + n % 6), rows) for n in range(17)}
    )


def generate_joined_ratings(rows: int) -> pl.DataFrame:
    return generate_ratings(rows).join(generate_movies(0), on="movie", maintain_order="left").select("time", "title")


def generate_dated_ratings(rows: int, pattern: str) -> pl.DataFrame:
    return generate_ratings(rows).with_columns(pl.from_epoch("time").dt.strftime(pattern))


RATING, MOVIE = "user movie rating time", "movie title:VARCHAR genres:VARCHAR"
ORDER, PRODUCT = "id product amount", "product name:VARCHAR"
CODED_ORDER, CODED_PRODUCT = "id product:VARCHAR amount", "product:VARCHAR name:VARCHAR"

FILES = [
    Dataset("movies.txt", 0, generate_movies, MOVIE, ":"),
    Dataset("movies.csv", 0, generate_movies, MOVIE, ",", quoting="always"),
    Dataset("movies.dat", 0, generate_movies, MOVIE, "::"),
    Dataset("ratings.txt", 25 * MILLION, generate_ratings, RATING, ":"),
    Dataset("rising.txt", 25 * MILLION, lambda rows: generate_ratings(rows).sort("time"), RATING, ":"),
    Dataset("quoted.csv", 25 * MILLION, generate_ratings, RATING, ",", quoting="always"),
    Dataset("pd.txt", 0, lambda _: generate_products(PRODUCTS), PRODUCT),
    Dataset("order.txt", 25 * MILLION, generate_orders, ORDER),
    Dataset("skus.txt", 3 * MILLION, lambda rows: encode_product_keys(generate_products(rows), 18), CODED_PRODUCT),
    Dataset(
        "sku-orders.txt",
        15 * MILLION,
        lambda rows: encode_product_keys(generate_orders(rows, rows // 5), 18),
        CODED_ORDER,
    ),
    Dataset(
        "ascending.txt",
        25 * MILLION,
        lambda rows: generate_joined_ratings(rows).sort(pl.col("time").cast(pl.String)),
        "",
    ),
    Dataset(
        "descending.txt",
        25 * MILLION,
        lambda rows: generate_joined_ratings(rows).sort(pl.col("time").cast(pl.String)).reverse(),
        "",
    ),
    Dataset("ratings10.txt", 10 * MILLION, generate_ratings, RATING, ":"),
    Dataset("ratings2.txt", 2 * MILLION, generate_ratings, RATING, ":"),
    Dataset("order10.txt", 10 * MILLION, generate_orders, ORDER),
    Dataset("ratings.dat", 10 * MILLION, generate_ratings, RATING, "::"),
    Dataset("crlf.txt", 10 * MILLION, generate_orders, ORDER, line_end="\r\n"),
    Dataset("wide.csv", 5 * MILLION, generate_wide_orders, ORDER + "".join(f" c{n}" for n in range(17)), ","),
    Dataset("long.txt", 0, lambda _: encode_product_keys(generate_products(PRODUCTS), 64), CODED_PRODUCT),
    Dataset("long-orders.txt", 10 * MILLION, lambda rows: encode_product_keys(generate_orders(rows), 64), CODED_ORDER),
    Dataset("stock.txt", 0, lambda _: split_product_key(generate_products(PRODUCTS)), PRODUCT + " shop"),
    Dataset("shop-orders.txt", 10 * MILLION, lambda rows: split_product_key(generate_orders(rows)), ORDER + " shop"),
    Dataset("users.txt", 0, lambda _: generate_orders(MILLION).select("id", "amount"), "user city"),
    Dataset(
        "cities.txt",
        0,
        lambda _: generate_products(100).with_columns(name=pl.format("city-{}", "product")),
        "city place:VARCHAR",
    ),
    Dataset(
        "iso.txt",
        10 * MILLION,
        lambda rows: generate_dated_ratings(rows, TIME_FORMAT),
        "user movie rating time:TIMESTAMP",
    ),
    Dataset(
        "day-first.txt",
        10 * MILLION,
        lambda rows: generate_dated_ratings(rows, "%d/%m/%Y %H:%M:%S"),
        "user movie rating time:VARCHAR",
    ),
]
DATASETS = {dataset.file: dataset for dataset in FILES}


def ensure_files(files: str, scale: float) -> None:
    for file in files.split():
        DATASETS[file].ensure_file(scale)
