"""The options and output of the commands that produce keyword hits."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from asr_cli.cli.output_files import OutputFile
from asr_cli.errors import UsageError
from asr_cli.formats.kws.hit_list import HIT_FORMATS, render_hits
from asr_cli.formats.kws.nist_xml import render_kwslist
from asr_cli.formats.kws.records import DEFAULT_THRESHOLD, Hit

threshold_option = click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=DEFAULT_THRESHOLD,
    show_default=True,
    help="The minimum score of an accepted hit.",
)


def get_hit_format(output: Path | None, default: str) -> str:
    if output and output.suffix.lower() not in HIT_FORMATS:
        raise UsageError(f"{output}: the file name must end in .tsv, .json, or .xml for NIST's kwslist")
    return HIT_FORMATS[output.suffix.lower()] if output else default


def write_hits(
    hits_by_keyword: Mapping[str, Sequence[Hit]],
    format_name: str,
    output_file: OutputFile | None,
    kwlist_name: str = "",
    search_seconds: Mapping[str, float] | None = None,
) -> None:
    """Write to `output_file`, or to standard output. Only a kwslist records `kwlist_name` and `search_seconds`."""
    if format_name == "kwslist":
        text = render_kwslist(hits_by_keyword, kwlist_name, search_seconds or {})
    else:
        text = render_hits((hit for hits in hits_by_keyword.values() for hit in hits), format_name)
    if output_file:
        output_file.write_text(text)
    else:
        sys.stdout.write(text)
