"""The ELAN Annotation Format (EAF): a parser, a writer of version 3.0, and byte-preserving edits.

Draft marks are a ``PROPERTY`` of the header. ELAN loads every such property and writes it back on saving.
"""

import html
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from xml.parsers.expat import XMLParserType

from asr_cli.errors import InputError
from asr_cli.formats.draft_marks import MARKS_NAME, DraftMark, format_marks, mark_segments
from asr_cli.formats.eaf_media import describe_media
from asr_cli.formats.fields import read_document
from asr_cli.formats.views import build_tiers
from asr_cli.formats.xml_parser import open_xml_parser
from asr_cli.transcript import Transcript

MAX_DEPTH = 50

_ROOT_ATTRIBUTES = {
    "AUTHOR": "",
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}

_ATTRIBUTES = rb"""(?:[^>"'/]|"[^"]*"|'[^']*')*+"""
_VALUE_ELEMENT = re.compile(rb"<ANNOTATION_VALUE\s*(?:/>|>.*?</ANNOTATION_VALUE\s*>)", re.DOTALL)
_PROPERTY_ELEMENT = re.compile(rb"<PROPERTY" + _ATTRIBUTES + rb"(?:/>|>.*?</PROPERTY\s*>)", re.DOTALL)
_HEADER_ELEMENT = re.compile(rb"<HEADER" + _ATTRIBUTES + rb"(?:(/>)|>.*?(</HEADER\s*>))", re.DOTALL)
_DESCRIPTOR_TAG = re.compile(rb"<(MEDIA|LINK)\w+" + _ATTRIBUTES)
_RELATIVE_URL = re.compile(rb"""\sRELATIVE_(?:MEDIA|LINK)_URL\s*=\s*(?:"[^"]*"|'[^']*')""")

type Edit = tuple[int, int, bytes]
"""The start and end of a byte range, and its replacement."""


@dataclass(slots=True)
class Annotation:
    id: str
    line_number: int
    slots: tuple[str, str] | None
    """The IDs of its start and end time slots. None for a reference annotation, which has its parent's times."""
    parent: str | None
    previous: str | None
    """The preceding sibling, where several annotations subdivide one parent."""
    text: str = ""
    value_offset: int = 0
    """The byte offset of its ``ANNOTATION_VALUE`` element."""


@dataclass(slots=True)
class Tier:
    participant: str
    parent: str | None
    annotations: list[Annotation] = field(default_factory=list)


@dataclass(slots=True)
class EafDocument:
    path: Path
    data: bytes
    encoding: str = "utf-8"
    media: list[dict[str, str]] = field(default_factory=list)
    link_descriptors: dict[int, dict[str, str]] = field(default_factory=dict)
    """The attributes of each media or linked file descriptor, by the byte offset of its element."""
    slot_times_ms: dict[str, int | None] = field(default_factory=dict)
    """None for an unaligned time slot."""
    tiers: dict[str, Tier] = field(default_factory=dict)
    annotations: dict[str, Annotation] = field(default_factory=dict)
    header_offset: int = 0
    draft_properties: dict[int, list[str]] = field(default_factory=dict)
    """The text of each property that holds draft marks, in pieces, by the byte offset of its element."""

    @property
    def draft_marks(self) -> str:
        return " ".join("".join(pieces) for pieces in self.draft_properties.values())


class _Handler:
    def __init__(self, parser: XMLParserType, document: EafDocument) -> None:
        self._document, self._parser = document, parser
        parser.StartElementHandler, parser.EndElementHandler = self._start_element, self._end_element
        parser.XmlDeclHandler = self._set_encoding
        self._depth = 0
        self._tier = Tier("", None)
        self._text: list[str] = []

    def _set_encoding(self, _version: str, encoding: str | None, _standalone: int) -> None:
        self._document.encoding = encoding or "utf-8"

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError(f"nests its elements deeper than the limit of {MAX_DEPTH}")
        if self._depth == 1 and tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"is not an ELAN file: it starts with <{tag}>")
        if tag == "TIME_SLOT":
            value = attributes.get("TIME_VALUE")
            self._document.slot_times_ms[attributes["TIME_SLOT_ID"]] = None if value is None else _parse_time(value)
        elif tag == "ANNOTATION_VALUE" and self._tier.annotations:
            self._tier.annotations[-1].value_offset = self._parser.CurrentByteIndex
            self._parser.CharacterDataHandler = self._text.append
        elif tag in ("ALIGNABLE_ANNOTATION", "REF_ANNOTATION"):
            self._add_annotation(attributes, is_timed=tag == "ALIGNABLE_ANNOTATION")
        elif tag == "TIER":
            tier = Tier(attributes.get("PARTICIPANT", "").strip(), attributes.get("PARENT_REF"))
            self._tier = self._document.tiers.setdefault(attributes["TIER_ID"], tier)
        else:
            self._start_header_element(tag, attributes)

    def _start_header_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("MEDIA_DESCRIPTOR", "LINKED_FILE_DESCRIPTOR"):
            self._document.link_descriptors[self._parser.CurrentByteIndex] = attributes
        if tag == "MEDIA_DESCRIPTOR":
            _parse_time(attributes.setdefault("TIME_ORIGIN", "0"))
            self._document.media.append(attributes)
        elif tag == "PROPERTY" and attributes.get("NAME") == MARKS_NAME:
            pieces = self._document.draft_properties.setdefault(self._parser.CurrentByteIndex, [])
            self._parser.CharacterDataHandler = pieces.append
        elif tag == "HEADER":
            self._document.header_offset = self._parser.CurrentByteIndex
            if (units := attributes.get("TIME_UNITS", "milliseconds")) != "milliseconds":
                raise ValueError(f"counts time in {units}; save it from ELAN, which writes milliseconds")

    def _add_annotation(self, attributes: dict[str, str], is_timed: bool) -> None:
        annotation = Annotation(
            attributes["ANNOTATION_ID"],
            self._parser.CurrentLineNumber,
            (attributes["TIME_SLOT_REF1"], attributes["TIME_SLOT_REF2"]) if is_timed else None,
            None if is_timed else attributes["ANNOTATION_REF"],
            attributes.get("PREVIOUS_ANNOTATION"),
        )
        if self._document.annotations.setdefault(annotation.id, annotation) is not annotation:
            raise ValueError(f"uses the annotation ID {annotation.id!r} twice")
        self._tier.annotations.append(annotation)

    def _end_element(self, tag: str) -> None:
        self._depth -= 1
        if tag == "ANNOTATION_VALUE" and self._tier.annotations:
            self._parser.CharacterDataHandler = None
            self._tier.annotations[-1].text = "".join(self._text).strip()
            self._text.clear()
        elif tag == "PROPERTY":
            self._parser.CharacterDataHandler = None


def _parse_time(value: str) -> int:
    if not value.strip().removeprefix("-").isdecimal() or len(value) > 12:
        raise ValueError(f"has the time {value[:20]!r}, which is not a whole number of milliseconds")
    return int(value)


def parse_eaf(path: Path) -> EafDocument:
    document = EafDocument(path, read_document(path))
    with open_xml_parser(path) as parser:
        _Handler(parser, document)
        parser.Parse(document.data, True)
    return document


def insert_drafts(
    document: EafDocument, texts: Mapping[str, str], marks: Iterable[DraftMark], relative_urls: Mapping[int, str]
) -> bytes:
    """Return the file with `texts`, by annotation ID, as values and with `marks` added.

    `relative_urls` has new values for `EafDocument.link_descriptors`, by byte offset. No other byte changes.
    """
    edits = [_set_relative_url(document, offset, url) for offset, url in relative_urls.items()]
    if not texts:
        return _apply_edits(document.data, edits)
    edits += _delete_properties(document)
    for annotation_id, text in texts.items():
        match = _match_element(document, _VALUE_ELEMENT, document.annotations[annotation_id].value_offset)
        element = f"<ANNOTATION_VALUE>{html.escape(text, quote=False)}</ANNOTATION_VALUE>"
        edits.append((*match.span(), element.encode(document.encoding, "xmlcharrefreplace")))
    serialized = html.escape(f"{document.draft_marks} {format_marks(marks)}".strip())
    new_property = f'<PROPERTY NAME="{MARKS_NAME}">{serialized}</PROPERTY>'.encode("ascii", "xmlcharrefreplace")
    header = _match_element(document, _HEADER_ELEMENT, document.header_offset)
    if header[1]:  # <HEADER ... />
        edits.append((*header.span(1), b">" + new_property + b"</HEADER>"))
    else:  # the schema puts properties last in the header
        edits.append((header.start(2), header.start(2), new_property))
    return _apply_edits(document.data, edits)


def _set_relative_url(document: EafDocument, offset: int, url: str) -> Edit:
    tag = _match_element(document, _DESCRIPTOR_TAG, offset)
    old = _RELATIVE_URL.search(document.data, *tag.span())
    attribute = f' RELATIVE_{tag[1].decode()}_URL="{html.escape(url)}"'.encode(document.encoding, "xmlcharrefreplace")
    return (*old.span(), attribute) if old else (tag.end(), tag.end(), attribute)


def remove_draft_marks(path: Path) -> bytes | None:
    """Return the file without its draft marks, or None if it has none."""
    document = parse_eaf(path)
    return _apply_edits(document.data, _delete_properties(document)) if document.draft_properties else None


def _delete_properties(document: EafDocument) -> list[Edit]:
    return [(*_match_element(document, _PROPERTY_ELEMENT, offset).span(), b"") for offset in document.draft_properties]


def _match_element(document: EafDocument, pattern: re.Pattern[bytes], offset: int) -> re.Match[bytes]:
    if match := pattern.match(document.data, offset):
        return match
    raise InputError(document.path, "is not written as ELAN writes it; open it in ELAN, save it and try again")


def _apply_edits(data: bytes, edits: Iterable[Edit]) -> bytes:
    pieces, position = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [data[position:start], replacement]
        position = end
    return b"".join([*pieces, data[position:]])


def render_transcript(transcript: Transcript, as_draft: bool = False, output_directory: Path | None = None) -> str:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    root = Element("ANNOTATION_DOCUMENT", _ROOT_ATTRIBUTES, DATE=datetime.now(UTC).isoformat(timespec="seconds"))
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    time_order = SubElement(root, "TIME_ORDER")
    if transcript.audio:
        SubElement(header, "MEDIA_DESCRIPTOR", describe_media(Path(transcript.audio), output_directory))
    annotation_numbers, slots = count(1), []
    for name, intervals in build_tiers(transcript).items():
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=name)
        for interval, number in zip(intervals, annotation_numbers, strict=False):
            first, last = 2 * number - 1, 2 * number
            slots += [(interval.start_ms, first), (interval.end_ms, last)]
            references = {"ANNOTATION_ID": f"a{number}", "TIME_SLOT_REF1": f"ts{first}", "TIME_SLOT_REF2": f"ts{last}"}
            annotation = SubElement(SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", references)
            SubElement(annotation, "ANNOTATION_VALUE").text = interval.text
    for time_ms, slot in sorted(slots):
        SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=f"ts{slot}", TIME_VALUE=str(time_ms))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(slots) // 2)
    if as_draft and (marks := format_marks(mark_segments(transcript))):
        SubElement(header, "PROPERTY", NAME=MARKS_NAME).text = marks
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="default-lt", TIME_ALIGNABLE="true")
    indent(root, "    ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
