"""The blocks of a page. Each can be written as HTML and as Markdown."""
import re
from dataclasses import dataclass
from html import escape

STYLE = """
:root{color-scheme:light dark;--ink:#222;--paper:#fff;--faint:#555;--rule:#ddd}
@media screen and (prefers-color-scheme:dark){
:root{--ink:#e6e6e6;--paper:#16181c;--faint:#aab;--rule:#383c44}}
body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:860px;
margin:2em auto;padding:0 1em}
h1{font-size:1.3em}h2{font-size:1.1em;margin:1.8em 0 .4em}
.answer,.warning{padding-left:.7em;border-left:5px solid #0072B2;font-size:1.1em}
.warning{border-color:#D55E00;font-weight:600}
svg{max-width:100%;min-width:640px;height:auto;color:inherit}.paper{fill:none}
figure{margin:1em 0}section{overflow-x:auto}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th,td{padding:.25em .6em;text-align:left;vertical-align:top;border-top:1px solid var(--rule)}
th{border:0}th,small,figcaption{color:var(--faint)}small{display:block;white-space:nowrap}
"""


def plain(text):
    """Text that Markdown leaves as it is."""
    return re.sub(r"([\\`*|<\[])", r"\\\1", " ".join(text.split()))


@dataclass
class Heading:
    text: str
    level: int = 2

    def html(self):
        return f"<h{self.level}>{escape(self.text)}</h{self.level}>"

    def markdown(self):
        return f"{'#' * self.level} {plain(self.text)}"


@dataclass
class Paragraph:
    text: str
    kind: str = "text"  # or answer, or warning

    def html(self):
        return f"<p class={self.kind}>{escape(self.text)}</p>"

    def markdown(self):
        return f"**{plain(self.text)}**" if self.kind == "warning" else plain(self.text)


@dataclass
class Table:
    """The first row is the head. A cell is a text, or a text and a remark."""
    rows: list

    def html(self):
        def cell(tag, content):
            if isinstance(content, str):
                return f"<{tag}>{escape(content)}</{tag}>"
            return f"<{tag}>{escape(content[0])}<small>{escape(content[1])}</small></{tag}>"
        lines = ["<section><table>"]
        for place, row in enumerate(self.rows):
            cells = [cell("td" if place else "th", content) for content in row]
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return "\n".join([*lines, "</table></section>"])

    def markdown(self):
        def cell(content):
            return plain(content if isinstance(content, str) else f"{content[0]} ({content[1]})")
        lines = [f"| {' | '.join(map(cell, row))} |" for row in self.rows]
        lines.insert(1, "|" + "---|" * len(self.rows[0]))
        return "\n".join(lines)


@dataclass
class Plot:
    caption: str
    svg: str

    def html(self):
        caption = f"<figcaption>{escape(self.caption)}</figcaption>"
        return f"<figure>{caption}<section>{self.svg}</section></figure>"

    def markdown(self):
        return ""


@dataclass
class Folded:
    title: str
    block: Table

    def around(self, text):
        return f"<details><summary>{escape(self.title)}</summary>\n\n{text}\n\n</details>"

    def html(self):
        return self.around(self.block.html())

    def markdown(self):
        return self.around(self.block.markdown())


def as_html(title, blocks):
    head = ["<!DOCTYPE html>", "<html lang=en>", "<meta charset=utf-8>",
            '<meta name=viewport content="width=device-width,initial-scale=1">',
            f"<title>{escape(title)}</title>", f"<style>{STYLE}</style>"]
    body = [block.html() for block in [Heading(title, 1), *blocks]]
    return "\n".join([*head, *body, "</html>\n"])


def as_markdown(title, blocks):
    parts = [block.markdown() for block in [Heading(title, 1), *blocks]]
    return "\n\n".join(filter(None, parts)) + "\n"
