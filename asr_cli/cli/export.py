"""``asr export``"""

from pathlib import Path

import click

from asr_cli.cli.display import log_info
from asr_cli.cli.output_files import OutputFile, overwrite_option
from asr_cli.cli.paths import OUTPUT_FILE, PATH


@click.command("export")
@click.argument("model", type=PATH)
@click.option(
    "--out", "--output", "-o", required=True, type=OUTPUT_FILE, metavar="FILE.onnx", help="The file to write."
)
@click.option("--int8", is_flag=True, help="Quantize the encoder's weights to int8: smaller and faster.")
@overwrite_option
def command(model: Path, out: Path, int8: bool) -> None:
    """Write a model's network as a standalone ONNX file.

    Its input, `samples`, is one utterance of 16 kHz mono float32. Its output, `log_probs`, is (frames, labels). The
    labels are in its metadata.
    """
    output_file = OutputFile(out, "ONNX graph")
    from asr_cli.runtime.onnx_export import export_onnx

    with output_file.write_file() as temporary_path:
        export_onnx(model, temporary_path, int8)
    log_info(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB)")
