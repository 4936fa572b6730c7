"""Hit lists: a table, JSON, or NIST's kwslist."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from asr_cli.errors import InputError
from asr_cli.files import read_text
from asr_cli.formats.fields import parse_channel, parse_seconds
from asr_cli.formats.kws.nist_xml import is_xml, read_kwslist
from asr_cli.formats.kws.records import Hit
from asr_cli.formats.kws.table import KEYWORD_COLUMN_NAMES, parse_table, render_table
from asr_cli.tabular import Schema, find_header

HIT_FORMATS = {".tsv": "tsv", ".txt": "tsv", ".json": "json", ".xml": "kwslist"}

_TABLE_COLUMNS = ("keyword", "file", "channel", "start", "end", "score", "accepted", "context")
_KEYWORD_KEY = re.compile(r'"keyword"\s*:')
_REQUIRED_COLUMNS = Schema(keyword=KEYWORD_COLUMN_NAMES, score=("score",))


def is_hit_list(path: Path) -> bool:
    """Distinguish a hit list from a transcript file."""
    if is_xml(path):
        return True
    head = read_text(path)[:10_000].strip()
    if head.startswith(("[", "{")):
        return head == "[]" or bool(_KEYWORD_KEY.search(head))
    return find_header(head.split("\n"), _REQUIRED_COLUMNS, lambda header: len(header.columns) == 2) is not None


def read_hits(path: Path) -> dict[str, list[Hit]]:
    """Return the hits by keyword: its ID in a kwslist, and otherwise its text."""
    if is_xml(path):
        return read_kwslist(path)
    hits: dict[str, list[Hit]] = {}
    for line_number, row in _read_rows(path):
        try:
            hit = _parse_hit(row)
        except (KeyError, ValueError, TypeError) as error:
            reason = f"a hit lacks {error}" if type(error) is KeyError else str(error)
            raise InputError(path, reason, line_number) from error
        hits.setdefault(hit.keyword, []).append(hit)
    return hits


def render_hits(hits: Iterable[Hit], format_name: str) -> str:
    """`format_name` is ``json`` or ``tsv``. The table has the column ``accepted`` only if a hit was rejected."""
    rows = [_convert_to_row(hit) for hit in hits]
    if format_name == "json":
        return json.dumps(rows, ensure_ascii=False, indent=2) + "\n"
    names = [name for name in _TABLE_COLUMNS if name != "accepted" or not all(row[name] for row in rows)]
    return render_table([names, *([str(row[name]) for name in names] for row in rows)])


def _convert_to_row(hit: Hit) -> dict[str, Any]:
    return {
        "keyword": hit.keyword,
        "file": hit.file,
        "start": hit.start,
        "end": hit.end,
        "score": hit.score,
        "channel": hit.channel,
        "context": hit.context,
        "accepted": hit.accepted,
    }


def _read_rows(path: Path) -> Iterable[tuple[int | None, Mapping[str, Any]]]:
    text = read_text(path)
    if text.lstrip().startswith("["):
        try:
            return [(None, row) for row in json.loads(text)]
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(path, f"is not valid JSON: {error}") from error
    if (rows := parse_table(path, text.split("\n"))) is None:
        raise InputError(path, "is not a hit list: expected a table with the columns keyword, file, start, end, score")
    return rows


def _parse_hit(row: Mapping[str, Any]) -> Hit:
    if not row["file"]:
        raise ValueError("a hit needs a file")
    start, end = (parse_seconds(str(row[name]), name, decimal_comma=True) for name in ("start", "end"))
    if not math.isfinite(score := float(str(row["score"]).replace(",", "."))) or end < start:
        raise ValueError(f"a hit needs a finite score and end >= start, got score {score:g}, {start:g} to {end:g} s")
    channel, accepted = parse_channel(str(row.get("channel") or 1)), str(row.get("accepted")).lower() != "false"
    return Hit(str(row["keyword"]), str(row["file"]), start, end, score, channel, str(row.get("context", "")), accepted)
