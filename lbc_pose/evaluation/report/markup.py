"""The parts of a page that loads nothing and runs no script. Everything but `Html` is escaped."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2529; background: #fff; max-width: 1180px;
       margin: 1.2em auto; padding: 0 1em; overflow-wrap: break-word }
h1 { margin: .15em 0; font-size: 1.45em; line-height: 1.3 } h3 { margin: 0; font-size: 1em }
h2 { margin: 1.2em 0 .3em; font-size: 1.25em; border-bottom: 1px solid #cfd8dc }
p { margin: .35em 0 } ul { margin: .35em 0; padding-left: 1.2em }
a { color: inherit; text-decoration-color: #0004; text-decoration-thickness: 1px }
p, figcaption, dt { color: #485a63 } .remedy { color: inherit }
figure { margin: 0 } svg, img { width: 100%; height: auto; display: block }
.charts figure { display: flex; flex-direction: column }
.charts figcaption { order: -1; color: inherit; font-weight: 600; font-size: .9em }
header { border-left: 10px solid var(--ink); background: var(--paper); border-radius: 6px; padding: .7em 1em }
header ul { list-style: none; padding: 0 } header li { margin: .4em 0 }
.pass { --ink: #1b6e2d; --paper: #e8f5e9 } .caution { --ink: #9a5200; --paper: #fff3e0 }
.fail { --ink: #b71c1c; --paper: #fdecea } .note { --ink: #546e7a }
mark { background: var(--ink); color: #fff; border-radius: 4px; padding: .05em .5em; font-weight: 700;
       white-space: nowrap; print-color-adjust: exact }
dl, .charts, .cards { display: grid; gap: .8em; margin: .8em 0;
                      grid-template-columns: repeat(auto-fill, minmax(min(330px, 100%), 1fr)) }
dl { grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)) }
.wide { grid-template-columns: repeat(auto-fit, minmax(min(450px, 100%), 1fr)) }
dl div, article { background: #f1f5f7; border-radius: 6px; padding: .5em .8em; break-inside: avoid }
dt { font-size: .85em } dd { margin: 0; font-size: 1.15em; font-weight: 600 }
article { font-size: .92em; display: flex; flex-wrap: wrap; gap: .8em } article figcaption { display: none }
article > * { flex: 1 1 260px; min-width: 0 } article figure { max-width: 340px }
.scroll { overflow-x: auto } table { border-collapse: collapse; margin: .5em 0 }
th, td { padding: .25em 1.3em .25em 0; text-align: left; vertical-align: top }
tr + tr { border-top: 1px solid #e3e8eb } .figure { white-space: nowrap; font-variant-numeric: tabular-nums }
summary { cursor: pointer; font-weight: 600; margin: .5em 0 } td summary { margin: 0; font-weight: 400 }
"""
MAX_FIGURE_CHARACTERS = 18  # a cell this short is not wrapped
UNKNOWN = "–"


class Html(str):
    """Markup that is ready. Joined with + or in an f-string it becomes plain text again."""


def joined(*parts: object) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in parts))


def tag(name: str, *parts: object, kind: str = "", **attributes: str) -> Html:
    """`kind` is its class."""
    listed = "".join(
        f' {key}="{escape(value)}"' for key, value in {"class": kind, **attributes}.items() if value
    )
    return Html(f"<{name}{listed}>{joined(*parts)}</{name}>")


def document(title: str, *parts: object) -> str:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    return (
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', title)}<style>{STYLE}</style>\n{joined(*parts)}\n</html>\n"
    )


def section(anchor: str, title: str, *parts: object) -> Html:
    return tag("section", tag("h2", title), *parts, "\n", id=anchor)


def folded(title: str, *parts: object, is_open: bool = False) -> Html:
    return tag("details", tag("summary", title), *parts, open="open" * is_open) if any(parts) else Html()


def bullets(items: Iterable[object]) -> Html:
    listed = [tag("li", item) for item in items]
    return tag("ul", *listed) if listed else Html()


def badge(level: str) -> Html:
    return tag("mark", level.upper(), kind=level)


def tiles(figures: Iterable[tuple[str, str]]) -> Html:
    return tag("dl", *(tag("div", tag("dt", label), tag("dd", value)) for label, value in figures))


def table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> Html:
    def cell(content: object) -> Html:
        return tag("td", content, kind="figure" * (len(str(content)) <= MAX_FIGURE_CHARACTERS))

    body = [tag("tr", *map(cell, row)) for row in rows]
    head = tag("tr", *(tag("th", name) for name in header))
    return tag("div", tag("table", head, *body), kind="scroll") if body else Html()


def photo(caption: str, jpeg: bytes) -> Html:
    image = Html(f'<img src="data:image/jpeg;base64,{b64encode(jpeg).decode()}" alt="{escape(caption)}">')
    return tag("figure", image, tag("figcaption", caption))


def number(value: float | None, digits: int, unit: str = "") -> str:
    return UNKNOWN if value is None else f"{value:z.{digits}f}{unit}"
