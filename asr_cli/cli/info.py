"""``asr info``"""

from pathlib import Path

import click

from asr_cli.cli.display import print_json
from asr_cli.cli.paths import PATH
from asr_cli.model_io.directory import ModelDirectory, TrainingRecord
from asr_cli.serialization import to_dict

_MAX_SYMBOLS_SHOWN = 60


@click.command("info")
@click.argument("model", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print all of model.json.")
def command(model: Path, as_json: bool) -> None:
    """Show a model's architecture, training and dev scores."""
    directory = ModelDirectory.open(model)
    if as_json:
        return print_json(to_dict(directory.spec))
    for name, value in _describe_model(directory).items():
        click.echo(f"{name:10}{value}")


def _describe_model(directory: ModelDirectory) -> dict[str, str]:
    spec, megabytes = directory.spec, sum(path.stat().st_size for path in directory.path.rglob("*")) / 1e6
    network, search = spec.network, spec.search
    runtime = f"ONNX Runtime ({spec.onnx_precision})" if spec.onnx_precision else "torch"
    runtime += ", with stateful streaming" if spec.context_frames else ""
    symbols = [label.strip() for label in spec.labels if label.strip()]
    symbol_list = " ".join(symbols[:_MAX_SYMBOLS_SHOWN]) + (" …" if len(symbols) > _MAX_SYMBOLS_SHOWN else "")
    lm_weights = f"weight {search.lm_weight:.2g}, word bonus {search.word_bonus:.2g}" if search.use_lm else "not used"
    rows = {
        "Model": f"{directory.path}, {megabytes:.1f} MB, format {spec.format_version}",
        "Features": str(spec.features),
        "Network": f"{network}; {spec.training.parameter_count / 1e6:.3g} M parameters, "
        f"{network.stride * spec.features.hop_ms} ms frames; runs in {runtime}",
        "Units": f"{len(symbols):,} {spec.unit_kind}: {symbol_list}",
        "Text": spec.normalizer.describe(),
        "Decoder": "greedy" if search.greedy else f"beam {search.beam}; LM {spec.lm}, {lm_weights}",
        "Training": _describe_training(spec.training),
    }
    if dev := spec.dev:
        rows["Dev"] = (
            f"WER {dev.wer:.1%}, CER {dev.cer:.1%} (greedy: {dev.greedy_wer:.1%}, {dev.greedy_cer:.1%}) "
            f"on the {dev.utterances:,} utterances that tuned the decoder"
        )
    return rows


def _describe_training(record: TrainingRecord) -> str:
    text = (
        f"{record.utterance_count:,} utterances, {record.hours:.2f} h at {record.source_sample_rate / 1000:g} kHz; "
        f"{record.steps:,} steps in {record.minutes:.1f} min on {record.device}, seed {record.seed}"
    )
    return text + (
        f"; {record.pseudo_labelled_hours:.2f} h were model-labelled" if record.pseudo_labelled_hours else ""
    )
