"""Plotly figures, as plain data."""

from collections.abc import Mapping, Sequence
from datetime import date
from html import escape
from typing import Any

from recevalspark.records import Effect, Point, Score

type Figure = dict[str, Any]

_PALETTE = ("#2563eb", "#d97706", "#059669", "#dc2626", "#7c3aed", "#0891b2", "#db2777", "#65a30d")
_GREY = "#64748b"
_CURVES = {
    "roc": ("ROC", "false-positive rate", "recall"),
    "pr": ("Precision against recall", "recall", "precision"),
    "calibration": ("Calibration", "mean score", "mean label"),
    "top_k": ("Precision against recall, as k grows", "recall", "precision"),
}


def _text(name: str) -> str:
    """Plotly reads tags in its labels, and %{...} in its hover templates."""
    return escape(name, quote=False).replace("%{", "%&#123;")


def _figure(title: str, traces: list[Figure], **layout: Any) -> Figure:
    base = {
        "height": 300,
        "margin": {"l": 56, "r": 16, "t": 8, "b": 44},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#334155"},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "showlegend": True,
    }
    return {"title": title, "data": traces, "layout": base | layout}


def _line(x0: Any, x1: Any, y0: float, y1: float, **references: str) -> Figure:
    line = {"color": _GREY, "width": 1, "dash": "dot"}
    return {"type": "line", "x0": x0, "x1": x1, "y0": y0, "y1": y1, "line": line, **references}


def _rounded(values: Sequence[float | None]) -> list[float | None]:
    return [None if value is None else float(f"{value:.5g}") for value in values]


class Charts:
    """Gives each model the same colour in every figure."""

    def __init__(self) -> None:
        self._colours: dict[str, str] = {}

    def _colour(self, model: str) -> str:
        return self._colours.setdefault(model, _PALETTE[len(self._colours) % len(_PALETTE)])

    def by_day(
        self,
        title: str,
        models: Mapping[str, Mapping[date, Score]],
        changes: Sequence[date],
        difference: bool = False,
    ) -> Figure:
        fields = ("diff", "diff_low", "diff_high") if difference else ("value", "ci_low", "ci_high")
        traces: list[Figure] = []
        for model, scores in models.items():
            days, colour = [str(day) for day in scores], self._colour(model)
            value, low, high = (_rounded([getattr(s, f) for s in scores.values()]) for f in fields)
            known = [index for index, bound in enumerate(low) if bound is not None]
            band = {
                "x": [days[i] for i in (*known, *reversed(known))],
                "y": [*(high[i] for i in known), *(low[i] for i in reversed(known))],
                "mode": "lines",
                "fill": "toself",
                "fillcolor": f"{colour}22",
                "line": {"width": 0 if known[1:] else 2, "color": colour},
                "hoverinfo": "skip",
                "showlegend": False,
            }
            line = {
                "x": days,
                "y": value,
                "name": _text(model),
                "mode": "lines" if len(days) > 60 else "lines+markers",
                "line": {"color": colour, "width": 2},
                "marker": {"size": 5},
            }
            traces += [trace | {"legendgroup": _text(model)} for trace in (band, line)]
        shapes = [_line(str(day), str(day), 0, 1, yref="paper") for day in changes]
        shapes += [_line(0, 1, 0, 0, xref="paper")] * difference
        axis = {"type": "date", "hoverformat": "%Y-%m-%d", "showgrid": False}
        return _figure(title, traces, shapes=shapes, hovermode="x unified", xaxis=axis)

    def curves(self, points: Sequence[Point]) -> list[Figure]:
        """Of several folds, the first."""
        figures = []
        for curve, (title, x, y) in _CURVES.items():
            own = [p for p in points if p.curve == curve and p.fold == points[0].fold]
            traces = [
                {
                    "x": _rounded([p.x for p in own if p.model == model]),
                    "y": _rounded([p.y for p in own if p.model == model]),
                    "name": _text(model),
                    "mode": "lines" if curve in ("roc", "pr") else "lines+markers",
                    "line": {"color": self._colour(model), "width": 2},
                }
                for model in dict.fromkeys(p.model for p in own)
            ]
            if traces:
                top = max(max(p.x, p.y) for p in own)
                shapes = [_line(0, top, 0, top)] * (curve in ("roc", "calibration"))
                axes = {"xaxis": {"title": {"text": x}}, "yaxis": {"title": {"text": y}}}
                figures.append(_figure(title, traces, shapes=shapes, **axes))
        return figures

    def effects(self, effects: Sequence[Effect]) -> Figure | None:
        traces: list[Figure] = []
        for arm in dict.fromkeys(effect.arm for effect in effects):
            known = [
                (e.metric, e.lift, e.seq_lift_low, e.seq_lift_high)
                for e in effects
                if e.arm == arm and e.lift is not None
                if e.seq_lift_low is not None and e.seq_lift_high is not None
            ]
            bars = {
                "array": [high - lift for _, lift, _, high in known],
                "arrayminus": [lift - low for _, lift, low, _ in known],
            }
            traces.append(
                {
                    "x": [lift for _, lift, *_ in known],
                    "y": [_text(metric) for metric, *_ in known],
                    "error_x": bars,
                    "name": _text(arm),
                    "mode": "markers",
                    "orientation": "h",
                    "marker": {"color": self._colour(arm), "size": 9},
                }
            )
        rows = sum(len(trace["x"]) for trace in traces)
        if not rows:
            return None
        return _figure(
            "Relative effect, with its always-valid interval",
            traces,
            height=90 + 40 * rows,
            scattermode="group",
            shapes=[_line(0, 0, 0, 1, yref="paper")],
            xaxis={"tickformat": "+.0%", "rangemode": "tozero", "zeroline": False},
            yaxis={"type": "category", "autorange": "reversed", "automargin": True},
        )
