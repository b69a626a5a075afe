"""Mark up Quarto's HTML with what styles.css needs to wrap code and tables, but cannot work out."""

import re

from bs4 import BeautifulSoup, Tag

# A cell with more characters than this holds a sentence, which needs room of its own.
SENTENCE = 40
# From this many columns on, a table needs small type and broken names to fit a desktop.
MANY_COLUMNS = 5


def _add_class(tag: Tag, name: str) -> None:
    tag["class"] = [*tag.get("class", []), name]


def _table(match: re.Match[str]) -> str:
    soup = BeautifulSoup(
        match[0].replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}"), "html.parser"
    )
    table = soup.table
    headings = [cell.get_text() for cell in table.select("thead th")]
    columns = max((len(row(["td", "th"])) for row in table("tr")), default=0)
    if columns == 2 or columns >= MANY_COLUMNS:
        _add_class(table, "two-columns" if columns == 2 else "many-columns")
    sentences = [cell for cell in table("td") if len(cell.get_text()) > SENTENCE]
    for cell in sentences:
        _add_class(cell, "sentence")
    if sentences and "dataframe" not in table.get("class", []):
        _add_class(table, "prose")
        for row in table.select("tbody tr") if len(headings) > 2 else []:
            for heading, cell in zip(headings[1:], row(["td", "th"])[1:], strict=False):
                if heading and "\\" not in heading:  # A label cannot be typeset.
                    cell["data-label"] = heading
    for text in table(string=True):
        if not text.find_parent(class_="math"):
            first, *rest = re.split(r"(?<=[^\W_]{2}[_/])(?=[^\W\d_])", text)
            if rest:
                text.replace_with(first, *(x for part in rest for x in (soup.new_tag("wbr"), part)))
    return str(soup)


def _code_line(match: re.Match[str]) -> str:
    return f'{match[1]} style="--indent: {len(match[3])}ch"{match[2]}{match[3]}'


def mark_up(html: str) -> str:
    """Give lines of code their indent, and tables their kind and places to break long names."""
    html = re.sub(r'(<span id="cb\d+-\d+")(><a [^>]*></a>)( +)', _code_line, html)
    return re.sub(r"(?s)<table\b.*?</table>", _table, html)
