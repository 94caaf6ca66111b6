"""The sweep report's charts, as SVG elements."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..report.html import Markup, join, legend, tag
from ..report.scale import round_step
from .tables import Cell

_COLOURS = (
    "#1f66ad",
    "#e07b1a",
    "#2c9a47",
    "#cf2f35",
    "#8a5fc0",
    "#8c564b",
    "#d861b4",
    "#66707c",
    "#a3a41c",
    "#14aabb",
)
_GOLDEN_ANGLE = 137.5  # degrees of hue, which keep any number of further colours apart
# Outlines around the origin: a circle, a square, a triangle, a diamond and an inverted triangle.
_MARKERS = (
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0z",
    "m-3.5 -3.5h7v7h-7z",
    "m0 -4.5l4.5 8h-9z",
    "m0 -5l5 5l-5 5l-5 -5z",
    "m0 4.5l4.5 -8h-9z",
)
_DASHES = (None, "7 4", "2 3")
_WIDTH, _HEIGHT = 560, 350
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 556, 10, 304  # of the plotting area
_DODGE = 8  # pixels between the points of two lines at one tick, as far as there is room
_LEAST_RANGE = 20  # per cent, so that a small difference does not fill the chart
_CLOUD = 340  # pixels on each side of a t-SNE plot
_TSNE_ANGLE = 0.8  # Barnes-Hut's; the coarsest that scikit-learn calls accurate


class Look(NamedTuple):
    """How a line is drawn: lines of one `family` share a colour, and its members differ in their dashes."""

    family: int
    member: int = 0

    def draw(self, line: str, points: Sequence[tuple[float, float]], bars: str = "") -> Markup:
        marker = _MARKERS[(self.family + self.member) % len(_MARKERS)]
        return tag(
            "g",
            tag("path", d=line, stroke_dasharray=_DASHES[self.member % len(_DASHES)]),
            tag("path", d=bars, stroke_width=1),
            tag("path", d="".join(f"M{x:.1f} {y:.1f}{marker}" for x, y in points), fill="#fff"),
            stroke=colour(self.family),
            stroke_width=1.7,
            fill="none",
        )


def colour(number: int) -> str:
    if number < len(_COLOURS):
        return _COLOURS[number]
    return f"hsl({number * _GOLDEN_ANGLE % 360:.0f} 60% {35 + 12 * (number % 3)}%)"


def curves(ticks: Sequence[int], unit: str, lines: Mapping[str, Sequence[Cell]], looks: Mapping[str, Look]) -> Markup:
    """Accuracy with its spread, and a legend. Each line is moved a little to one side, so that equal ones all show."""
    known = [(cell.mean, cell.spread or 0) for cells in lines.values() for cell in cells if cell.mean is not None]
    top = min(max((mean + spread for mean, spread in known), default=100), 100)
    bottom = max(min([top - _LEAST_RANGE, *(mean - spread for mean, spread in known)]), 0)
    step = round_step(max(top - bottom, _LEAST_RANGE) / 8)
    levels = np.arange(math.floor(bottom / step), math.ceil(max(top, _LEAST_RANGE) / step) + 1) * step
    slot = (_RIGHT - _LEFT) / len(ticks)
    places, dodge = _LEFT + (np.arange(len(ticks)) + 0.5) * slot, min(_DODGE, 0.6 * slot / len(lines))

    def height(accuracy: float) -> float:
        return float(np.interp(accuracy, levels[[0, -1]], (_BOTTOM, _TOP)))

    shapes = [
        tag("path", d="".join(f"M{_LEFT} {height(level):.1f}H{_RIGHT}" for level in levels), class_="grid"),
        *(tag("text", f"{level:g}", x=_LEFT - 18, y=f"{height(level) + 4:.1f}") for level in levels),
        *(tag("text", str(tick), x=f"{x:.1f}", y=_BOTTOM + 20) for tick, x in zip(ticks, places, strict=True)),
        tag("text", unit, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 6),
        tag("text", "accuracy (%)", transform=f"translate(11 {(_TOP + _BOTTOM) / 2}) rotate(-90)"),
    ]
    for number, (name, cells) in enumerate(lines.items()):
        shifted = zip(places + (number - (len(lines) - 1) / 2) * dodge, cells, strict=True)
        means = [(x, cell.mean, cell.spread or 0) for x, cell in shifted if cell.mean is not None]
        points = [(x, height(mean)) for x, mean, _ in means]
        line = "".join(f"{'L' if place else 'M'}{x:.1f} {y:.1f}" for place, (x, y) in enumerate(points))
        bars = "".join(f"M{x:.1f} {height(mean - spread):.1f}V{height(mean + spread):.1f}" for x, mean, spread in means)
        shapes.append(looks[name].draw(line, points, bars))
    keys = ((tag("svg", looks[name].draw("M0 7H30", [(15, 7)]), viewBox="0 0 30 14"), name) for name in lines)
    return join(tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", class_="chart", role="img"), legend(keys))


def tsne(embedding: np.ndarray, classes: np.ndarray) -> Markup:
    """Needs two points at least. Each has the colour of its class's number."""
    from sklearn.manifold import TSNE  # slow to import, and not every sweep has embeddings

    perplexity = min(30, max(1, (len(embedding) - 1) / 3))
    points = TSNE(perplexity=perplexity, init="random", angle=_TSNE_ANGLE, random_state=0).fit_transform(embedding)
    points = _CLOUD * (0.05 + 0.9 * (points - points.min(0)) / (np.ptp(points, axis=0) + 1e-9))
    dots = (
        tag("path", d="".join(f"M{x:.1f} {y:.1f}h0" for x, y in points[classes == number]), stroke=colour(number))
        for number in np.unique(classes).tolist()
    )
    return tag("svg", *dots, viewBox=f"0 0 {_CLOUD} {_CLOUD}", class_="chart cloud", role="img")
