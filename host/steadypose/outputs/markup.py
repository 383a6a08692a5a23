"""Elements of HTML and SVG, and the frame of our pages."""

from collections.abc import Iterable, Sequence
from html import escape

BLUE = "#2b59c3"
FAINT = "#e3e6ec"
INK = "#1d2330"
_STYLE = """
body{font:16px/1.45 system-ui,sans-serif;max-width:58em;margin:1.5em auto;padding:0 14px;color:#1d2330;
overflow-wrap:anywhere;font-variant-numeric:tabular-nums}
h1{font-size:1.7em}h2{margin:1.6em 0 .3em}h3{margin:1em 0 .2em}p{margin:.4em 0;color:#556}
small,dt,.axis{color:#667;font-size:13px}svg{display:block;width:100%}svg text{font-size:13px;fill:#556}
dl{display:grid;grid-template-columns:repeat(auto-fill,minmax(8.5em,1fr));gap:8px;margin:0}
dl div{padding:8px 12px;border-radius:8px;background:#f2f4f8}dd{margin:0;font-weight:600}
.row{display:grid;grid-template-columns:17em minmax(0,1fr);gap:2px 12px;align-items:center;padding:6px 0;
border-top:1px solid #e3e6ec}.row>*>small{display:block}.chart{position:relative}
.chart small{position:absolute;top:0;right:2px}.axis{display:flex;justify-content:space-between}
.axis>:last-child{text-align:right}.axis>:nth-child(2){text-align:center}
i{display:inline-block;width:.7em;height:.7em;margin-right:.35em;border-radius:50%}
.key span{margin-right:1em;white-space:nowrap}.damage{color:#b3261e}.map{max-width:420px;overflow:visible}
.plots{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(45%,12em),1fr));
gap:6px 12px;margin:8px 0}
th{text-align:left;font-size:13px;color:#667;font-weight:500;padding:.6em .8em 0 0}
td,th{overflow-wrap:normal}
td:first-child{overflow-wrap:anywhere}
table{border-collapse:collapse;width:100%}
td{padding:.3em .8em .3em 0;border-top:1px solid #e3e6ec}
@media(max-width:640px){table{font-size:14px}
.row{grid-template-columns:minmax(0,1fr)}.row>:first-child>small{display:inline;
margin-left:.5em}}"""


def tag(name: str, content: str = "", **attributes: object) -> str:
    """`content` is markup. Attributes are text, with `-` for `_` in their names, and floats to a tenth."""
    pairs = (
        (key.replace("_", "-"), f"{value:.1f}" if isinstance(value, float) else str(value))
        for key, value in attributes.items()
    )
    listed = "".join(f' {key}="{escape(text)}"' for key, text in pairs)
    return f"<{name}{listed}>{content}</{name}>"


def page(title: str, content: str) -> str:
    """A whole page, which needs no script and no network. The `title` is text."""
    return f"""<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>{_STYLE}</style>
<h1>{escape(title)}</h1>{content}</html>"""


def totals(facts: Iterable[tuple[str, str]]) -> str:
    cells = "".join(f"<div><dt>{label}</dt><dd>{escape(value)}</dd></div>" for label, value in facts)
    return tag("dl", cells, id="totals")


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Titles and cells are markup. Without rows there is no table."""
    lines = ["<tr><th>" + "<th>".join(titles), *("<tr><td>" + "<td>".join(row) for row in rows)]
    return tag("table", "".join(lines)) if rows else ""


def dot(colour: str) -> str:
    return tag("i", style=f"background:{colour}")
