"""Parsing XML. Expat is used directly, for line numbers and to reject entity declarations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.parsers import expat

from asr_cli.errors import InputError


@contextmanager
def open_xml_parser(path: Path) -> Iterator[expat.XMLParserType]:
    """In the block, a missing attribute or a ValueError becomes an error that names the file, and the line if known."""
    parser = expat.ParserCreate()
    parser.buffer_text, parser.EntityDeclHandler = True, _reject_entity
    try:
        yield parser
    except expat.ExpatError as error:
        raise InputError(path, f"is not well-formed XML: {expat.ErrorString(error.code)}", error.lineno) from error
    except (ValueError, LookupError) as error:
        reason = f"lacks the attribute {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(path, reason, parser.ErrorLineNumber if parser.ErrorCode else None) from error


def _reject_entity(*_: object) -> None:
    raise ValueError("declares XML entities, which are not read")
