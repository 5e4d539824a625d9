"""Latency and bandwidth against size, as an SVG picture with logarithmic axes."""
import math
from html import escape

Curves = dict[str, list[tuple[int, float]]]

WIDTH, HEIGHT, LEFT, TOP, PLOT_WIDTH, PLOT_HEIGHT = 480, 380, 60, 60, 400, 270
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555")


def text(x: float, y: float, words: str, anchor: str = "middle", fill: str = "#222222") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{fill}">{escape(words)}</text>'


def polyline(points: list[tuple[float, float]], colour: str, width: float) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def size_label(size: int) -> str:
    return next((f"{size >> bits} {unit}" for bits, unit in ((20, "MiB"), (10, "KiB")) if size >> bits), f"{size} B")


def panel(title: str, curves: Curves) -> list[str]:
    sizes = sorted({size for curve in curves.values() for size, _ in curve})
    powers = [math.log10(value) for curve in curves.values() for _, value in curve]
    least, most = math.floor(min(powers)), math.floor(max(powers)) + 1

    def x_of(size: int) -> float:
        return LEFT + PLOT_WIDTH * math.log(size / sizes[0]) / math.log(max(sizes[-1] / sizes[0], 2))

    def y_of(value: float) -> float:
        return TOP + PLOT_HEIGHT * (most - math.log10(value)) / (most - least)

    parts = [text(LEFT + PLOT_WIDTH / 2, TOP - 12, title)]
    for value in (10.0 ** power for power in range(least, most + 1)):
        parts += [polyline([(LEFT, y_of(value)), (LEFT + PLOT_WIDTH, y_of(value))], "#dddddd", 1),
                  text(LEFT - 6, y_of(value) + 4, f"{value:g}", "end")]
    for size in sizes[::max(1, len(sizes) // 5)]:
        parts += [polyline([(x_of(size), TOP), (x_of(size), TOP + PLOT_HEIGHT)], "#dddddd", 1),
                  text(x_of(size), TOP + PLOT_HEIGHT + 16, size_label(size))]
    for index, (name, curve) in enumerate(curves.items()):
        colour = COLOURS[index % len(COLOURS)]
        parts += [polyline([(x_of(size), y_of(value)) for size, value in sorted(curve)], colour, 1.5 if index else 3),
                  text(LEFT + 10, TOP + 18 + 16 * index, name, "start", colour)]
    return parts


def draw(caption: str, panels: dict[str, Curves]) -> str:
    width = WIDTH * len(panels)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {HEIGHT}" font-family="sans-serif"'
             ' font-size="12">', f'<rect width="{width}" height="{HEIGHT}" fill="white"/>',
             text(width / 2, 20, caption)]
    for index, (title, curves) in enumerate(panels.items()):
        parts += [f'<g transform="translate({WIDTH * index})">', *panel(title, curves), "</g>"]
    return "\n".join([*parts, "</svg>", ""])
