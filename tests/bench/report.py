"""Alternating measurements, Markdown tables and the chart."""

import html
import statistics
from collections.abc import Callable, Iterable
from pathlib import Path

Samples = dict[str, list[float]]


def alternate(contenders: dict[str, Callable[[], float]], rounds: int) -> Samples:
    """Measures each in turn, so that a noisy moment falls on all of them."""
    samples: Samples = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            samples[name].append(measure())
    return samples


def ratio(samples: Samples, name: str, to: str) -> float:
    return statistics.median(a / b for a, b in zip(samples[name], samples[to], strict=True))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def rate(samples: Samples, name: str) -> str:
    return figure(statistics.median(samples[name])) if name in samples else "-"


def row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(columns)
    row(["---"] * len(columns))


def draw_chart(path: Path, title: str, rows: dict[str, dict[str, float]]) -> None:
    """Bars of each contender's share of 1.0, a group for each row."""
    left, unit, bar, colours = 330, 330, 13, ["#1f6feb", "#d9822b"]
    names = list(dict.fromkeys(name for shares in rows.values() for name in shares))
    parts = [f'<text x="16" y="26" font-size="15" font-weight="bold">{html.escape(title)}</text>']
    for i, name in enumerate(names):
        parts.append(f'<rect x="{left + 110 * i}" y="41" width="11" height="11" fill="{colours[i]}"/>')
        parts.append(f'<text x="{left + 110 * i + 16}" y="51">{html.escape(name)}</text>')
    y = 68
    for label, shares in rows.items():
        parts.append(f'<text x="{left - 10}" y="{y + 17}" text-anchor="end">{html.escape(label)}</text>')
        for i, (name, share) in enumerate(shares.items()):
            top, width = y + i * (bar + 1), round(unit * share)
            parts.append(
                f'<rect x="{left}" y="{top}" width="{width}" height="{bar}" fill="{colours[names.index(name)]}"/>'
            )
            parts.append(f'<text x="{left + width + 5}" y="{top + 11}">{share:.2f}</text>')
        y += 2 * bar + 12
    parts.insert(0, f'<path d="M{left + unit} 62V{y}" stroke="#bbb" stroke-dasharray="4"/>')
    parts.append(f'<text x="{left + unit}" y="{y + 16}" text-anchor="middle">1.0</text>')
    path.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {y + 30}" font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
