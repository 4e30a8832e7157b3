"""Reliability and coverage plots as inline SVG. They inherit the notebook's text colour."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import floor

from calibrant.core.evaluation.report import Report
from calibrant.core.policies.threshold import Threshold
from calibrant.formatting import format_exact_percent

type _Point = tuple[float, float]

_RAW_COLOR, _CALIBRATED_COLOR = "#d9822b", "#2f7ed8"
_WIDTH, _HEIGHT = 360, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 340, 44, 256  # the edges of the plot area, in pixels
_TICK_INTERVALS = 5


@dataclass(frozen=True)
class _Axes:
    """The x axis spans [0, 1], and the y axis [`y_min`, 1]."""

    y_min: float = 0

    def project_point(self, x: float, y: float) -> _Point:
        y_fraction = (y - self.y_min) / (1 - self.y_min)
        return round(_LEFT + x * (_RIGHT - _LEFT), 1), round(
            _BOTTOM + y_fraction * (_TOP - _BOTTOM), 1
        )

    def draw_line(self, points: Iterable[_Point], color: str, attributes: str = "") -> str:
        pixels = " ".join("{},{}".format(*self.project_point(*point)) for point in points)
        return f'<polyline points="{pixels}" fill="none" stroke="{color}" {attributes}/>'

    def draw_reference_line(self, start: _Point, end: _Point) -> str:
        return self.draw_line([start, end], "currentColor", 'stroke-dasharray="4 3" opacity=".6"')

    def draw_marker(self, point: _Point, color: str, radius: float) -> str:
        x, y = self.project_point(*point)
        return f'<circle cx="{x}" cy="{y}" r="{radius:.1f}" fill="{color}" opacity=".85"/>'

    def render_plot(self, title: str, x_label: str, y_label: str, marks: Iterable[str]) -> str:
        parts = [
            _draw_text(title, _LEFT, 14, 'font-weight="bold" font-size="13"'),
            _draw_text("● raw", _LEFT, 32, f'fill="{_RAW_COLOR}"'),
            _draw_text("● calibrated", _LEFT + 48, 32, f'fill="{_CALIBRATED_COLOR}"'),
            _draw_text(x_label, (_LEFT + _RIGHT) / 2, _HEIGHT - 8, 'text-anchor="middle"'),
            _draw_text(
                y_label, -(_TOP + _BOTTOM) / 2, 12, 'text-anchor="middle" transform="rotate(-90)"'
            ),
        ]
        for index in range(_TICK_INTERVALS + 1):
            x = index / _TICK_INTERVALS
            y = self.y_min + x * (1 - self.y_min)
            x_pixel, y_pixel = self.project_point(x, y)
            parts += [
                self.draw_line([(0, y), (1, y)], "currentColor", 'opacity=".15"'),
                _draw_text(f"{x:.0%}", x_pixel, _BOTTOM + 16, 'text-anchor="middle"'),
                _draw_text(f"{y:.0%}", _LEFT - 6, y_pixel + 4, 'text-anchor="end"'),
            ]
        return (
            f'<svg role="img" aria-label="{title}" width="{_WIDTH}" height="{_HEIGHT}" '
            f'viewBox="0 0 {_WIDTH} {_HEIGHT}" fill="currentColor" font-size="11">'
            f"{''.join([*parts, *marks])}</svg>"
        )


def render_reliability_plot(report: Report) -> str:
    """Plot accuracy against confidence. A marker's size grows with its bin's share of answers."""
    axes = _Axes()
    marks = [axes.draw_reference_line((0, 0), (1, 1))]
    for metrics, color in [(report.raw, _RAW_COLOR), (report.calibrated, _CALIBRATED_COLOR)]:
        marks += [
            axes.draw_marker(
                (row.mean_confidence, row.accuracy),
                color,
                2 + 8 * (row.count / metrics.answers) ** 0.5,
            )
            for row in metrics.reliability
            if row.mean_confidence is not None and row.accuracy is not None
        ]
    return axes.render_plot("Reliability", "Confidence", "Accuracy", marks)


def render_coverage_plot(report: Report, threshold: Threshold) -> str:
    """Plot selective accuracy against coverage, with the target and the threshold's point."""
    target = threshold.target_accuracy
    curves = {_RAW_COLOR: report.raw.curve, _CALIBRATED_COLOR: report.calibrated.curve}
    lowest = min(target, *(point.accuracy for curve in curves.values() for point in curve))
    axes = _Axes(y_min=floor(lowest * 20) / 20)  # A multiple of 5% puts ticks at whole percents.
    marks = [
        axes.draw_line([(p.coverage, p.accuracy) for p in curve], color, 'stroke-width="2"')
        for color, curve in curves.items()
    ]
    marks += [
        axes.draw_reference_line((0, target), (1, target)),
        _draw_text(f"- - target {format_exact_percent(target)}", _LEFT + 130, 32),
    ]
    if threshold.coverage is not None and threshold.accuracy is not None:
        marks += [
            axes.draw_marker((threshold.coverage, threshold.accuracy), "currentColor", 4),
            _draw_text("● threshold", _WIDTH, 32, 'text-anchor="end"'),
        ]
    return axes.render_plot("Coverage", "Answers acted on", "Accuracy of those answers", marks)


def _draw_text(text: str, x: float, y: float, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{text}</text>'
