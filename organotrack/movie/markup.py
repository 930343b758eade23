"""The XML in image files."""

from pathlib import Path
from xml.etree import ElementTree

from organotrack.errors import UserError


def parse_xml(text: str | bytes, path: Path) -> ElementTree.Element:
    """Entities are declared in a document type, which no microscope writes, so one is refused."""

    class Builder(ElementTree.TreeBuilder):
        def doctype(self, *_: object) -> None:
            raise UserError(f"The XML in {path} declares a document type; save it again without one.")

    return ElementTree.fromstring(text, ElementTree.XMLParser(target=Builder()))
