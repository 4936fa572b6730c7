"""The HTML report: one file that needs no network. It links to the recordings, and embeds audio only on request."""

import os
from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, StrictUndefined

from asr_cli.corpus.utterance import Utterance
from asr_cli.files import PathLike, write_text
from asr_cli.scoring.alignment import Alignment, ErrorCounts
from asr_cli.scoring.result import Score
from asr_cli.scoring.tokenization import RATE_NAMES, UNIT_PLURALS


def write_report(
    path: PathLike,
    score: Score,
    title: str = "Error rates",
    other_systems: Mapping[str, Score] | None = None,
    audio_minutes: float | None = None,
    format_warning: Callable[[str], str] = str,
) -> None:
    """Write the report to `path`. By default it links to the references' audio files.

    With `audio_minutes`, it has no links, and embeds up to that much audio, for the utterances with most errors first.
    `format_warning` rewrites each of the score's warnings, for example to name command-line flags.
    """
    ranked = sorted(score.utterances, key=lambda scored: (-scored.counts.errors, -scored.counts.rate))
    playable = [scored.reference.utterance for scored in ranked if scored.reference.utterance]
    audio = {}
    links = _link_audio(playable, Path(path).resolve().parent) if audio_minutes is None else {}
    if playable and audio_minutes:
        from asr_cli.scoring.report_audio import encode_clips

        audio = encode_clips(playable, 60 * audio_minutes)
    missing, separator = set(score.missing), "" if score.is_unspaced and score.config.unit == "char" else " "
    utterances = [
        {
            "id": scored.id,
            "speaker": scored.reference.speaker,
            **_serialize_counts(scored.counts),
            "runs": _serialize_alignment(scored.alignment, separator),
            **({"missing": True} if scored.id in missing else {}),
            **({"audio": audio[scored.id]} if scored.id in audio else {}),
            **({"link": links[scored.id]} if scored.id in links else {}),
        }
        for scored in ranked
    ]
    speakers = [{"speaker": name, **_serialize_counts(counts)} for name, counts in score.speakers.items()]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters["percent"] = lambda rate: f"{100 * rate:.2f} %"
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    page = template.render(
        title=title,
        score=score,
        other_systems=other_systems or {},
        warnings=[format_warning(warning) for warning in score.get_warnings()],
        rate_name=RATE_NAMES[score.config.unit],
        unit_name=UNIT_PLURALS[score.config.unit].title(),
        clip_count=len(audio),
        link_count=len(links),
        data={"utterances": utterances, "speakers": speakers, "separator": separator},
    )
    write_text(path, page)


def _link_audio(utterances: Sequence[Utterance], report_directory: Path) -> dict[str, str]:
    """Return a URL by utterance ID, with a media fragment for the time range. Missing files are skipped."""
    paths = {utterance.audio for utterance in utterances if utterance.audio and not utterance.pipeline}
    urls = {path: _make_url(path, report_directory) for path in paths if path.is_file()}
    links = {}
    for utterance in utterances:
        if utterance.audio in urls:
            end = f",{utterance.offset + utterance.duration:.3f}" if utterance.duration else ""
            links[utterance.id] = f"{urls[utterance.audio]}#t={utterance.offset:.3f}{end}"
    return links


def _make_url(path: Path, report_directory: Path) -> str:
    """The URL is relative, so that the report and the recordings can move together, unless they are on two drives."""
    path = path.parent.resolve() / path.name
    if path.drive != report_directory.drive:
        return path.as_uri()
    return quote(os.fsencode(Path(os.path.relpath(path, report_directory)).as_posix()))


def _serialize_counts(counts: ErrorCounts) -> dict[str, float]:
    edits = {"sub": counts.substitutions, "del": counts.deletions, "ins": counts.insertions}
    return {"rate": round(counts.rate, 6), "errors": counts.errors, "total": counts.total, **edits}


def _serialize_alignment(alignment: Alignment, separator: str) -> list[Any]:
    """Return each run of correct tokens as a string, and each error as ``[edit, reference, hypothesis]``."""
    runs: list[Any] = []
    for is_error, group in groupby(alignment.iter_pairs(), lambda pair: pair.is_error):
        pairs = list(group)
        runs += pairs if is_error else [separator.join(pair.reference or pair.hypothesis for pair in pairs)]
    return runs
