"""The XML in image files."""

from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from organotrack.errors import UserError

_STEP = 4096


def parse_xml(text: str | bytes, path: Path) -> ElementTree.Element:
    require_no_entities(text, path)
    return ElementTree.fromstring(text)


def require_no_entities(text: str | bytes, path: Path) -> None:
    """They are declared in a document type, which no microscope writes, and which precedes the first element."""

    def refuse(*_: object) -> None:
        raise UserError(f"The XML in {path} declares a document type; save it again without one.")

    parser, elements = expat.ParserCreate(), []
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = lambda name, _: elements.append(name)
    start, step = 0, _STEP
    while not elements and start < len(text):
        parser.Parse(text[start : start + step])
        start, step = start + step, 2 * step
