"""Renders the suites' ratios as an SVG: a dot for each workload, and a bar from 1 to their geometric mean."""

import math
import statistics
from collections import defaultdict
from html import escape

from peer import ENGINES

TITLES = {
    "main": "Top Ns and lookups",
    "wide": "Other options",
    "tpch": "TPC-H from CSV",
    "star": "Star joins",
    "groups": "Grouping",
    "stations": "Min, mean and max",
    "text": "JSON, log, words, range",
    "shapes": "Other queries",
}
WIDTH, LEFT, RIGHT, TOP, ROW_HEIGHT = 720, 240, 640, 64, 28
TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR = "#1f2328", "#59636e", "#d1d9e0"
# The colours of a bar and of a dot.
FASTER_COLOURS, SLOWER_COLOURS = ("#a5cdf5", "#0b4f9e"), ("#f7c59f", "#b8430a")


def render_text(
    x: float, y: float, content: str, anchor: str = "start", colour: str = TEXT_COLOUR, weight: str = "normal"
) -> str:
    style = f'text-anchor="{anchor}" fill="{colour}" font-weight="{weight}"'
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(content)}</text>'


def group_ratios(suites: dict[str, dict[str, float]]) -> dict[str, list[float]]:
    """Groups the ratios by chart row. A suite that runs both as flags and as SQL has a row for each."""
    rows = defaultdict(list)
    for suite, ratios in suites.items():
        for label, ratio in ratios.items():
            suffix = next((suffix for suffix in [", by flags", ", by SQL"] if label.endswith(suffix)), "")
            rows[TITLES.get(suite, suite) + suffix].append(ratio)
    return rows


def render_chart(suites: dict[str, dict[str, float]]) -> str:
    """Takes each suite's ratios, by the labels of its table's rows."""
    rows = group_ratios(suites)
    powers = [math.log2(ratio) for ratios in rows.values() for ratio in ratios]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    bottom = TOP + ROW_HEIGHT * len(rows)

    def scale_x(ratio: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low), 1)

    elements = [
        # An explicit background keeps the chart legible on a dark page.
        f'<rect width="{WIDTH}" height="{bottom + 32}" rx="6" fill="#ffffff"/>',
        render_text(16, 24, f"Speed of mapjoin local, in times the fastest of {', '.join(ENGINES)}", weight="bold"),
        render_text(
            16,
            44,
            "A dot is one job, and a bar their geometric mean. Left of 1, mapjoin is slower.",
            colour=MUTED_COLOUR,
        ),
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        colour = TEXT_COLOUR if tick == 1 else GRID_COLOUR
        elements.append(f'<path d="M{scale_x(tick)} {TOP - 4}V{bottom + 2}" stroke="{colour}"/>')
        elements.append(render_text(scale_x(tick), bottom + 20, f"{tick:g}", "middle", MUTED_COLOUR))
    for index, (title, ratios) in enumerate(rows.items()):
        y, mean = TOP + ROW_HEIGHT * index + ROW_HEIGHT // 2, statistics.geometric_mean(ratios)
        bar, _ = FASTER_COLOURS if mean >= 1 else SLOWER_COLOURS
        elements.append(render_text(16, y + 5, title))
        elements.append(f'<path d="M{scale_x(1)} {y}H{scale_x(mean)}" stroke="{bar}" stroke-width="16"/>')
        for ratio in ratios:
            _, dot = FASTER_COLOURS if ratio >= 1 else SLOWER_COLOURS
            elements.append(f'<circle cx="{scale_x(ratio)}" cy="{y}" r="3" fill="{dot}"/>')
        elements.append(render_text(WIDTH - 16, y + 5, f"{mean:.1f}×", "end", weight="bold"))
    size = f'width="{WIDTH}" height="{bottom + 32}" viewBox="0 0 {WIDTH} {bottom + 32}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">'
    return "\n".join([opening, *elements, "</svg>\n"])
