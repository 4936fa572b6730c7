"""NIST's XML formats for keyword search: keywords (kwlist), hits (kwslist) and the searched audio (ECF)."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, indent, tostring

from asr_cli.formats.fields import get_format_suffix, parse_channel, parse_seconds, read_document
from asr_cli.formats.kws.records import Excerpt, Hit, Keyword
from asr_cli.formats.views import to_single_line
from asr_cli.formats.xml_parser import open_xml_parser

_LANGUAGE = "unknown"


def is_xml(path: Path) -> bool:
    return get_format_suffix(path) == ".xml"


def read_kwlist(path: Path) -> list[Keyword]:
    return _read_elements(path, "kwlist", "kw", _parse_keyword)


def read_kwslist(path: Path) -> dict[str, list[Hit]]:
    """Return the hits by keyword ID. Each hit's `keyword` is that ID too."""
    hits_by_keyword: dict[str, list[Hit]] = {}
    for keyword_id, hits in _read_elements(path, "kwslist", "detected_kwlist", _parse_detections):
        hits_by_keyword.setdefault(keyword_id, []).extend(hits)
    return hits_by_keyword


def read_ecf(path: Path) -> list[Excerpt]:
    return _read_elements(path, "ecf", "excerpt", _parse_excerpt)


def render_kwlist(keywords: Iterable[Keyword]) -> str:
    root = Element(
        "kwlist", ecf_filename="", version="1", language=_LANGUAGE, encoding="UTF-8", compareNormalize="lowercase"
    )
    for keyword in keywords:
        element = SubElement(root, "kw", kwid=to_single_line(keyword.id))
        SubElement(element, "kwtext").text = to_single_line(keyword.text)
        info = SubElement(element, "kwinfo") if keyword.attributes else element
        for name, value in keyword.attributes.items():
            attribute = SubElement(info, "attr")
            SubElement(attribute, "name").text, SubElement(attribute, "value").text = (
                to_single_line(name),
                to_single_line(value),
            )
    return _render_document(root)


def render_kwslist(
    hits_by_keyword: Mapping[str, Sequence[Hit]], kwlist_name: str, search_seconds: Mapping[str, float]
) -> str:
    """Both mappings are indexed by keyword ID."""
    root = Element("kwslist", kwlist_filename=to_single_line(kwlist_name), language=_LANGUAGE, system_id="asr")
    for keyword_id, hits in hits_by_keyword.items():
        search_time = f"{search_seconds.get(keyword_id, 0):.3f}"
        element = SubElement(
            root, "detected_kwlist", kwid=to_single_line(keyword_id), search_time=search_time, oov_count="NA"
        )
        for hit in hits:
            location = {"file": to_single_line(hit.file)} | _format_span(hit.channel, hit.start, hit.end - hit.start)
            SubElement(element, "kw", location, score=f"{hit.score:g}", decision="YES" if hit.accepted else "NO")
    return _render_document(root)


def render_ecf(excerpts: Sequence[Excerpt]) -> str:
    duration = f"{sum(excerpt.duration for excerpt in excerpts):.3f}"
    root = Element("ecf", source_signal_duration=duration, language=_LANGUAGE, version="1")
    for excerpt in excerpts:
        span = _format_span(excerpt.channel, excerpt.start, excerpt.duration)
        SubElement(root, "excerpt", {"audio_filename": to_single_line(excerpt.file)} | span, source_type="bnews")
    return _render_document(root)


def _parse_keyword(element: Element) -> Keyword:
    attributes = {attr.findtext("name", ""): attr.findtext("value", "") for attr in element.iterfind("kwinfo/attr")}
    return Keyword(element.attrib["kwid"], " ".join(element.findtext("kwtext", "").split()), attributes)


def _parse_detections(element: Element) -> tuple[str, list[Hit]]:
    keyword_id = element.attrib["kwid"]
    return keyword_id, [_parse_hit(keyword_id, child.attrib) for child in element.iterfind("kw")]


def _parse_hit(keyword_id: str, attributes: Mapping[str, str]) -> Hit:
    channel, start, duration = _parse_span(attributes)
    score, decision = float(attributes["score"]), attributes["decision"]
    if decision not in ("YES", "NO") or not math.isfinite(score):
        raise ValueError(f"a hit needs a finite score and the decision YES or NO, got {score:g} and {decision!r}")
    return Hit(keyword_id, attributes["file"], start, start + duration, score, channel, accepted=decision == "YES")


def _parse_excerpt(element: Element) -> Excerpt:
    weight = 0.5 if element.get("source_type") == "splitcts" else 1
    return Excerpt(element.attrib["audio_filename"], *_parse_span(element.attrib), weight)


def _parse_span(attributes: Mapping[str, str]) -> tuple[int, float, float]:
    start, duration = (parse_seconds(attributes[name], name) for name in ("tbeg", "dur"))
    return parse_channel(attributes["channel"]), start, duration


def _format_span(channel: int, start: float, duration: float) -> dict[str, str]:
    return {"channel": str(channel), "tbeg": f"{start:.3f}", "dur": f"{duration:.3f}"}


def _render_document(root: Element) -> str:
    indent(root)
    return tostring(root, "unicode") + "\n"


def _read_elements[Item](path: Path, root_tag: str, child_tag: str, parse: Callable[[Element], Item]) -> list[Item]:
    with open_xml_parser(path) as parser:
        builder = TreeBuilder()
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.CharacterDataHandler = builder.data
        parser.Parse(read_document(path), True)
        if (root := builder.close()).tag != root_tag:
            raise ValueError(f"is not NIST's {root_tag}: its root element is <{root.tag}>")
        return [parse(element) for element in root.iterfind(child_tag)]
