"""Inference with a Hugging Face CTC model."""

import transformers
from torch import Tensor

from asr_cli.audio.samples import Samples
from asr_cli.huggingface.checkpoint import Checkpoint
from asr_cli.huggingface.loader import SAFE_LOAD_OPTIONS, HuggingFaceModel, probe_output_shape, translate_load_errors
from asr_cli.huggingface.tokenizer import HuggingFaceTokenizer
from asr_cli.parallel import count_cores
from asr_cli.runtime.base import Capabilities, LogProbs


class HuggingFaceRuntime:
    """Its output columns follow `tokenizer`, which has the blank first."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.capabilities, self.concurrency = Capabilities(min_step_seconds=1.0), count_cores()
        with translate_load_errors(checkpoint, "a CTC model"):
            self._model = HuggingFaceModel(checkpoint, device, transformers.AutoModelForCTC)
            language = checkpoint.language or next(iter(checkpoint.languages), None)
            options = {"target_lang": language} if language else {}
            tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.path, **SAFE_LOAD_OPTIONS, **options)
            if language:
                tokenizer.set_target_lang(language)  # also drops the added tokens of the language it was saved with
            self.frame_samples, label_count = probe_output_shape(self._compute_logits)
            self.tokenizer = HuggingFaceTokenizer(tokenizer, self._model.network.config, label_count)

    def __call__(self, samples: Samples) -> LogProbs:
        return self._compute_logits(samples)[:, self.tokenizer.token_ids].log_softmax(dim=1).numpy()

    def _compute_logits(self, samples: Samples) -> Tensor:
        with self._model.inference_mode():
            return self._model([samples], "logits")[0].float().cpu()
