"""An evaluation's report: one self-contained HTML page, its figures as JSON, and its settings."""

import base64
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from matplotlib.figure import Figure
from matplotlib.text import Text

from reckoning_common.outputs import atomic_output, refuse_existing

METRICS_FORMAT_VERSION = 1
FIGURE_DPI = 110
REPORT_FILES = ("report.html", "metrics.json", "config.yaml")
_STYLE = """
body{font:16px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:72rem;
margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}
h2{margin-top:2.5rem;border-bottom:1px solid #d5dae1}
.scroll{overflow-x:auto;margin:1.2rem 0}
table{border-collapse:collapse;font-variant-numeric:tabular-nums;overflow-wrap:normal;font-size:.9rem}
th,td:not(:last-child){white-space:nowrap}
th,td{padding:.25rem .6rem;text-align:right;border-bottom:1px solid #e4e8ed}
th{background:#f2f4f7;vertical-align:bottom}.label{text-align:left}
figure{margin:1rem 0}img{max-width:100%;height:auto}figcaption{color:#505b6b;font-size:.9rem}
pre{background:#f2f4f7;padding:1rem;overflow-x:auto}
"""


def png_bytes(figure: Figure) -> bytes:
    """Render a figure. Its text is drawn as it is, even a file name with dollar signs."""
    for text in figure.findobj(Text):
        if "\\mathdefault" not in text.get_text() and "$" in text.get_text():
            text.set_parse_math(False)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=FIGURE_DPI)
    return buffer.getvalue()


def refuse_existing_report(folder: Path) -> None:
    """Stop before any work is done if `folder` holds a report already."""
    for name in REPORT_FILES:
        refuse_existing(folder / name)


class Report:
    """A page built from top to bottom. All text is escaped."""

    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts: list[str] = []

    def heading(self, text: str) -> None:
        """Start a section."""
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        """Add a paragraph."""
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> None:
        """Add a table whose first `labels` columns are names and whose others are figures."""

        def line(tag: str, cells: Sequence[str]) -> str:
            opening = [f'<{tag} class="label">'] * labels + [f"<{tag}>"] * len(cells)
            tagged = (f"{a}{escape(b)}</{tag}>" for a, b in zip(opening, cells, strict=False))
            return f"<tr>{''.join(tagged)}</tr>"

        body = "\n".join([line("th", header), *(line("td", row) for row in rows)])
        self._parts.append(f'<div class="scroll"><table>{body}</table></div>')

    def figure(self, figure: Figure | bytes, caption: str) -> None:
        """Add a matplotlib figure, or the bytes of a PNG image."""
        data = base64.b64encode(figure if isinstance(figure, bytes) else png_bytes(figure))
        self._parts.append(
            f'<figure><img alt="{escape(caption)}" src="data:image/png;base64,{data.decode()}">'
            f"<figcaption>{escape(caption)}</figcaption></figure>"
        )

    def write(
        self,
        folder: Path,
        metrics: Mapping[str, Any],
        config: Mapping[str, Any],
        overwrite: bool = False,
    ) -> Path:
        """Write report.html, metrics.json and config.yaml into `folder`; return the page's path."""
        config_text = yaml.safe_dump(_plain(config), sort_keys=False, default_flow_style=None)
        figures = {"format_version": METRICS_FORMAT_VERSION, **_plain(metrics)}
        page = "\n".join(
            [
                '<!doctype html><html lang="en"><head><meta charset="utf-8">',
                '<meta name="viewport" content="width=device-width,initial-scale=1">',
                f"<title>{self._title}</title><style>{_STYLE}</style></head><body>",
                f"<h1>{self._title}</h1>",
                *self._parts,
                f"<h2>Settings</h2><pre>{escape(config_text)}</pre></body></html>\n",
            ]
        )
        if not overwrite:
            refuse_existing_report(folder)
        for name, text in (
            ("metrics.json", json.dumps(figures, indent=2) + "\n"),
            ("config.yaml", config_text),
            ("report.html", page),
        ):
            with atomic_output(folder / name, overwrite) as temporary:
                temporary.write_text(text, encoding="utf-8", errors="replace")
        return folder / "report.html"


def _plain(value: Any) -> Any:
    """Return `value` in the types that JSON and YAML share; NaN and infinity become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
