"""Figures by row and transport, and how the first transport rates against the best of the rest."""
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

FAR_NANOSECONDS = 120
TIME_UNITS = ("us", "s")

Row = tuple[str, str]  # name and unit


@dataclass
class Table:
    enough: int = 1  # figures that a cell needs
    figures: dict[Row, dict[str, list[float]]] = field(default_factory=dict)
    lines: list[float] = field(default_factory=list)  # nanoseconds for a cache line between the cores

    def add(self, row: Row, transport: str, value: float) -> None:
        self.figures.setdefault(row, {}).setdefault(transport, []).append(value)

    def medians(self, row: Row) -> dict[str, float]:
        return {name: statistics.median(values) for name, values in self.figures[row].items()
                if len(values) >= self.enough}

    def render(self, title: str, names: list[str]) -> list[str]:
        lines, ratios = [f"{title:27}" + "".join(f"{name:>13}" for name in names) + f"{'ratio':>8}"], []
        for row in self.figures:
            medians = self.medians(row)
            cells = "".join(f"{show(medians.get(name)):>13}" for name in names)
            if len(medians) == len(names) > 1 and all(medians.values()):
                speeds = [1 / medians[name] if row[1] in TIME_UNITS else medians[name] for name in names]
                ratios.append(speeds[0] / max(speeds[1:]))
                cells += f"{ratios[-1]:8.2f}"
            if medians:
                lines.append(f"{row[0]:20}{row[1]:7}{cells}")
        if ratios:
            lines.append(f"{title}: geomean {statistics.geometric_mean(ratios):.2f} worst {min(ratios):.2f}"
                         f" rows {len(ratios)}")
        if self.lines:
            lines.insert(0, f"{title}: {len(self.lines)} slices, cache line {statistics.median(self.lines):.0f} ns")
        return lines


def show(value: float | None) -> str:
    return "-" if value is None else f"{value:.{3 if value < 100 else 0}f}"


class Slices:
    """The yardstick's output. Slices taken while the two cores shared a cache (near) and while they did not (far)
    differ severalfold, so they get a table each, unless one title is given for all."""

    def __init__(self, title: str | None) -> None:
        self.title = title
        self.tables: dict[str, Table] = defaultdict(lambda: Table(enough=5))

    def read(self, transport: str, output: str) -> None:
        for words in map(str.split, output.splitlines()):
            if len(words) != 5 or words[2] not in ("us", "MB/s", "kmsg/s"):
                continue
            is_near = [float(word) < FAR_NANOSECONDS for word in words[3:]]
            if self.title or is_near[0] == is_near[1]:
                table = self.tables[self.title or ("near" if is_near[0] else "far")]
                table.add((words[0], words[2]), transport, float(words[1]))
                if not self.title:
                    table.lines.append(float(words[3]))

    def render(self, names: list[str]) -> list[str]:
        return [line for title in sorted(self.tables) for line in self.tables[title].render(title, names)]
