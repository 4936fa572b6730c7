"""``asr kws``: indexes recordings, searches them for keywords, and scores the hits."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from asr_cli.cli.display import log_info, print_json
from asr_cli.cli.hit_output import get_hit_format, threshold_option, write_hits
from asr_cli.cli.output_files import OutputFile, overwrite_option
from asr_cli.cli.paths import EXISTING_FILE, EXISTING_PATH, OUTPUT_FILE, PATH
from asr_cli.cli.progress import AudioProgress
from asr_cli.cli.recognizer_options import RecognizerOptions, add_recognizer_options, channel_option
from asr_cli.corpus.ids import derive_recording_ids
from asr_cli.errors import UsageError
from asr_cli.formats.kws.hit_list import read_hits
from asr_cli.formats.kws.keyword_list import read_keywords, render_keywords
from asr_cli.formats.kws.nist_xml import is_xml, read_ecf, render_ecf, render_kwlist
from asr_cli.formats.kws.records import Excerpt, Keyword
from asr_cli.recognition.recordings import find_recordings
from asr_cli.serialization import to_dict

if TYPE_CHECKING:
    from asr_cli.keywords.twv import TwvResult


@click.group(name="kws")
def command() -> None:
    """Keyword search: find words and phrases in an archive of recordings."""


@command.command("index")
@click.argument("audio", nargs=-1, required=True, type=EXISTING_PATH)
@click.option("--out", "-o", required=True, type=PATH, metavar="INDEX", help="A new directory, or an index to extend.")
@channel_option
@add_recognizer_options
def build_index(audio: tuple[Path, ...], out: Path, channel: Any, recognizer_options: RecognizerOptions) -> None:
    """Index audio files and directories. Recordings that are already indexed and unchanged are skipped."""
    from asr_cli.keywords.indexing import index_audio

    recording_count, recognizer = len(find_recordings(audio)), recognizer_options.load_recognizer()
    with AudioProgress(recording_count) as progress:
        result = index_audio(
            audio,
            recognizer,
            out,
            channel=channel,
            on_result=progress.record_result,
            on_progress=progress.add_audio,
            cancel_event=progress.cancel_event,
        )
    log_info(
        f"Added {result.added:,} recordings; {result.unchanged:,} were unchanged. Next: asr kws search {out} KEYWORD"
    )
    if result.failures:
        sys.exit(1)


@command.command("search")
@click.argument("index_directory", metavar="INDEX", type=PATH)
@click.argument("texts", metavar="[KEYWORD]...", nargs=-1)
@click.option(
    "--keywords",
    "keyword_file",
    type=EXISTING_FILE,
    help="A file with one keyword per line, a table, or NIST's kwlist.",
)
@threshold_option
@click.option("--all", "rejected", is_flag=True, help="Also list rejected candidates, as a kwslist always does.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@click.option(
    "--output", "-o", type=OUTPUT_FILE, metavar="FILE", help="Ending in .tsv, .json, or .xml for NIST's kwslist."
)
@overwrite_option
def search_index(
    index_directory: Path,
    texts: tuple[str, ...],
    keyword_file: Path | None,
    threshold: float,
    rejected: bool,
    as_json: bool,
    output: Path | None,
) -> None:
    """List the hits of each word or quoted phrase, best first. The audio is not needed."""
    keywords = [*(Keyword(text, text) for text in texts), *(read_keywords(keyword_file) if keyword_file else ())]
    if not keywords:
        raise click.UsageError("give a keyword, or a file of them with --keywords")
    format_name = get_hit_format(output, "json" if as_json else "tsv")
    output_file = OutputFile(output, "keyword hits") if output else None
    from asr_cli.keywords.index import KeywordIndex

    index, hits_by_keyword, search_seconds = KeywordIndex(index_directory), {}, {}
    for keyword in keywords:
        start = time.perf_counter()
        try:
            hits_by_keyword[keyword.id] = index.search(keyword.text, threshold, rejected or format_name == "kwslist")
        except UsageError as error:
            log_info(f"error: {error}")
        search_seconds[keyword.id] = time.perf_counter() - start
    if format_name == "kwslist":
        recording_ids = _derive_nist_ids(source.path for source in index.sources)
        for hits in hits_by_keyword.values():
            hits[:] = [replace(hit, file=recording_ids[hit.file]) for hit in hits]
    write_hits(hits_by_keyword, format_name, output_file, keyword_file.name if keyword_file else "", search_seconds)
    if len(hits_by_keyword) < len(search_seconds):
        sys.exit(1)


def _derive_nist_ids(paths: Iterable[str]) -> dict[str, str]:
    """NIST identifies a recording by its file stem. If two stems are equal, all get their relative paths instead."""
    stems = {path: Path(path).stem for path in paths}
    if len(set(stems.values())) == len(stems):
        return stems
    return dict(zip(stems, derive_recording_ids(stems), strict=True))


@command.command("score")
@click.argument("reference", type=EXISTING_FILE)
@click.argument("hits", type=EXISTING_FILE)
@click.option("--keywords", "keyword_file", required=True, type=EXISTING_FILE, help="The keywords that were searched.")
@click.option(
    "--ecf", "--index", "ecf_or_index", type=EXISTING_PATH, help="The searched audio: NIST's ECF, or the index."
)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="Its duration, instead of --ecf or --index.")
@click.option("--by", "group_column", default="kind", metavar="COLUMN", help="Also score by this keyword column.")
@click.option("--det", type=OUTPUT_FILE, metavar="FILE.svg", help="Plot the DET curve: misses against false alarms.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
@overwrite_option
def score_hits(
    reference: Path,
    hits: Path,
    keyword_file: Path,
    ecf_or_index: Path | None,
    seconds: float | None,
    group_column: str,
    det: Path | None,
    as_json: bool,
) -> None:
    """Compute the term-weighted value (ATWV, MTWV) of HITS against the word times in REFERENCE: RTTM, CTM or JSON."""
    from asr_cli.keywords.matching import match_hits
    from asr_cli.keywords.reference import read_reference
    from asr_cli.keywords.twv import compute_det_curve, compute_twv

    if (ecf_or_index is None) == (seconds is None):
        raise click.UsageError(
            "give exactly one of --index, --ecf and --seconds, for the duration of the searched audio"
        )
    plot_file = OutputFile(det, "DET plot") if det else None
    excerpts = _load_excerpts(ecf_or_index) if ecf_or_index else []
    seconds = seconds or sum(excerpt.duration * excerpt.weight for excerpt in excerpts)
    matched = match_hits(read_keywords(keyword_file), read_hits(hits), read_reference(reference), excerpts)
    overall, groups = compute_twv(matched, seconds), defaultdict(list)
    for item in matched:
        attributes = item.keyword.attributes
        if item.occurrence_count and (name := attributes.get(group_column) or attributes.get(group_column.lower())):
            groups[name].append(item)
    group_results = {name: compute_twv(group, seconds) for name, group in groups.items()}
    if plot_file:
        from asr_cli.keywords.det import plot_det

        with plot_file.write_file() as temporary_path:
            plot_det(compute_det_curve(matched, seconds), overall, temporary_path)
    if as_json:
        print_json(to_dict(overall) | {"groups": {name: to_dict(result) for name, result in group_results.items()}})
    else:
        _print_twv_table(overall, group_results)


def _print_twv_table(overall: "TwvResult", groups: Mapping[str, "TwvResult"]) -> None:
    click.echo(f"{'':16}{'ATWV':>9}{'MTWV':>9}{'Keywords':>10}{'Targets':>9}{'Correct':>9}{'False alarms':>14}")
    for name, result in [("all", overall), *groups.items()]:
        click.echo(
            f"{name[:15]:16}{result.atwv:9.4f}{result.mtwv:9.4f}{result.keyword_count:10,}"
            f"{result.occurrence_count:9,}{result.correct_count:9,}{result.false_alarm_count:14,}"
        )
    if overall.mtwv_threshold is not None:
        click.echo(f"The MTWV is reached at a threshold of {overall.mtwv_threshold:.3g}.")


@command.command("convert")
@click.argument("source", type=EXISTING_PATH)
@click.argument("out", type=OUTPUT_FILE)
@overwrite_option
def convert_file(source: Path, out: Path) -> None:
    """Write the ECF of an index, or convert a keyword list to a kwlist (OUT ends in .xml) or a table."""
    if source.is_dir():
        OutputFile(out, "ECF", source.iterdir()).write_text(render_ecf(_load_excerpts(source)))
    else:
        render = render_kwlist if is_xml(out) else render_keywords
        OutputFile(out, "keyword list").write_text(render(read_keywords(source)))


def _load_excerpts(ecf_or_index: Path) -> list[Excerpt]:
    from asr_cli.keywords.storage import read_index_spec, read_tracks

    if not ecf_or_index.is_dir():
        return read_ecf(ecf_or_index)
    tracks = read_tracks(ecf_or_index, len(read_index_spec(ecf_or_index).labels))
    return [Excerpt(track.source.path, track.source.channel, 0, track.source.seconds) for track in tracks]
