"""``asr combine``: ROVER for transcripts, and CombMNZ for keyword hits."""

from pathlib import Path
from typing import Any

import click

from asr_cli.cli.destination import Destination, output_options
from asr_cli.cli.hit_output import get_hit_format, threshold_option, write_hits
from asr_cli.cli.memory import disable_garbage_collection
from asr_cli.cli.output_files import OutputFile
from asr_cli.cli.paths import EXISTING_FILE
from asr_cli.errors import UsageError
from asr_cli.formats.fields import get_format_suffix
from asr_cli.formats.kws.hit_list import HIT_FORMATS, is_hit_list, read_hits
from asr_cli.formats.kws.nist_xml import is_xml
from asr_cli.provenance import Provenance, hash_text

_FRACTION = click.FloatRange(0, 1)


@click.command("combine")
@click.argument("files", nargs=-1, required=True, type=EXISTING_FILE)
@click.option(
    "--vote",
    type=click.Choice(["frequency", "average", "maximum"]),
    help="Vote by frequency alone, or also by confidence.  [default: maximum, if every word has a confidence]",
)
@click.option("--alpha", type=_FRACTION, help="The weight of frequency against confidence.  [default: 0.7]")
@click.option("--null-confidence", type=_FRACTION, help="The confidence of a vote for no word.  [default: 0.6]")
@click.option("--hyp-column", "hypothesis_column", metavar="NAME", help="The column or JSON key of the files' text.")
@threshold_option
@output_options
def command(
    files: tuple[Path, ...], threshold: float, format_name: str | None, output: str | None, **rover_options: Any
) -> None:
    """Combine several systems' transcripts (ROVER), or their keyword hits (CombMNZ).

    List the best system first: it wins ties.
    """
    rover_options = {name: value for name, value in rover_options.items() if value is not None}
    if not any(map(is_hit_list, files)):
        _run_rover(files, format_name, output, rover_options)
    elif rover_options or format_name:
        raise UsageError("keyword hits are merged by their scores, and take only --threshold and --output")
    else:
        _run_combmnz(files, threshold, Path(output) if output else None)


def _run_rover(files: tuple[Path, ...], format_name: str | None, output: str | None, options: dict[str, Any]) -> None:
    from asr_cli.combination.loading import load_systems
    from asr_cli.combination.rover import RoverConfig, combine_transcripts, has_confidences

    disable_garbage_collection()
    systems, are_timed = load_systems(files, options.pop("hypothesis_column", None))
    default_format = "tsv" if not are_timed else "json" if get_format_suffix(files[0]).startswith(".json") else "ctm"
    destination = Destination.from_options(format_name, output, len(systems[0]) > 1, default_format)
    if destination.format.needs_word_times and not are_timed:
        raise UsageError(f"{destination.format_name} needs word times, which not all of these transcripts have")
    options.setdefault("vote", "maximum" if options or has_confidences(systems) else "frequency")
    transcripts = combine_transcripts(systems, RoverConfig(**options))
    destination.validate_recording_count(len(transcripts))
    # In a directory, the files are named by ID, so the outputs for other input files must not replace them.
    source = hash_text(repr(sorted(str(path.resolve()) for path in files))) if destination.is_directory else None
    provenance = Provenance("combined transcript", source)
    destination.check_writable([transcript.id for transcript in transcripts], provenance)
    destination.write_transcripts(transcripts, provenance)


def _run_combmnz(files: tuple[Path, ...], threshold: float, output: Path | None) -> None:
    from asr_cli.combination.combmnz import merge_hits

    format_name = get_hit_format(output, HIT_FORMATS.get(get_format_suffix(files[0]), "tsv"))
    if len(files) < 2 or len({format_name == "kwslist", *map(is_xml, files)}) > 1:
        raise UsageError("merging takes at least two hit lists; they and the output must all be kwslists, or none")
    output_file = OutputFile(output, "merged keyword hits") if output else None
    write_hits(merge_hits([read_hits(path) for path in files], threshold), format_name, output_file)
