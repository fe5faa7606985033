"""The words of an exported document, whatever its format."""

from html.parser import HTMLParser

import cmarkgfm
import openpyxl
import pypdf


class Page(HTMLParser):
    """The elements of an HTML page, and its text with all blanks removed."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, attributes))

    def handle_data(self, data):
        self.text += squeezed(data)


def squeezed(text):
    return "".join(text.split())


def text_of(path):
    """Without blanks, since each format breaks lines in its own places."""
    match path.suffix.lower():
        case ".pdf":
            return squeezed("".join(page.extract_text() for page in pypdf.PdfReader(path).pages))
        case ".html":
            return Page(path.read_text("utf-8")).text
        case ".md":
            return Page(cmarkgfm.github_flavored_markdown_to_html(path.read_text("utf-8"))).text
        case ".xlsx":
            rows = (row for sheet in openpyxl.load_workbook(path) for row in sheet.values)
            return squeezed("".join(str(cell) for row in rows for cell in row if cell is not None))
    return squeezed(path.read_text("utf-8"))


def missing(text, *wanted):
    return [words for words in wanted if squeezed(words) not in text]
