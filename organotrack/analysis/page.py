"""The pieces of a report's HTML. Whatever is given as text stays text."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape

_STYLE = """
body { font: 15px/1.45 system-ui, "Segoe UI", Helvetica, Arial, sans-serif; color: #1d2329; background: white;
  max-width: 1040px; margin: 32px auto; padding: 0 20px; }
h1 { font-size: 26px; margin: 0; overflow-wrap: anywhere; }
h2 { font-size: 19px; margin: 36px 0 12px; padding-bottom: 4px; border-bottom: 1px solid #ccd1d8; }
table { border-collapse: collapse; margin: 8px 0; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 22px 3px 0; text-align: left; vertical-align: top; }
td { overflow-wrap: anywhere; }
th { font-weight: normal; color: #5f6975; }
thead + tbody { font-size: 13.5px; }
thead th { border-bottom: 1px solid #ccd1d8; vertical-align: bottom; }
figure { display: inline-block; vertical-align: top; width: 470px; max-width: 100%; margin: 0 24px 26px 0;
  break-inside: avoid; }
figure.wide { width: 100%; margin-right: 0; }
img { width: 100%; }
figcaption { font-size: 13.5px; color: #5f6975; }
figcaption b { color: #1d2329; }
summary { cursor: pointer; padding: 4px 0; }
pre { white-space: pre-wrap; font-size: 12px; }
.muted { color: #5f6975; }
.notice { background: #fff1c9; padding: 8px 12px; border-radius: 4px; }
"""


def page(title: str, body: Iterable[str]) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{element('title', title)}\n<style>{_STYLE}</style>\n</head>\n<body>\n{element('h1', title)}\n"
        + "\n".join(body)
        + "\n</body>\n</html>\n"
    )


def element(tag: str, text: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{tag}{attribute}>{escape(text)}</{tag}>"


def facts(rows: Mapping[str, str]) -> str:
    return _table("", rows.items())


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return _table(f"<thead><tr>{''.join(element('th', name) for name in header)}</tr></thead>", rows)


def folded(title: str, body: Iterable[str]) -> str:
    return f"<details>{element('summary', title)}\n" + "\n".join(body) + "\n</details>"


def figure(svg: bytes, title: str, caption: str, wide: bool = False) -> str:
    """As an image, which a browser can save as the SVG file that it is."""
    image = f'<img alt="{escape(title)}" src="data:image/svg+xml;base64,{b64encode(svg).decode()}">'
    start = '<figure class="wide">' if wide else "<figure>"
    return f"{start}{image}<figcaption>{element('b', title + '.')} {escape(caption)}</figcaption></figure>"


def _table(head: str, rows: Iterable[Sequence[str]]) -> str:
    lines = (element("th", name) + "".join(element("td", cell) for cell in cells) for name, *cells in rows)
    return f"<table>{head}<tbody>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</tbody></table>"
