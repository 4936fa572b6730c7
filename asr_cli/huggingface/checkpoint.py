"""The files of a Hugging Face model, and the checks that need none of its weights."""

import json
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from asr_cli.decoding.settings import SearchSettings
from asr_cli.errors import InputError, UsageError, format_list
from asr_cli.files import open_bytes, read_text

CONFIG_FILE = "config.json"
WEIGHTS_PATTERN = "model*.safetensors"
LM_PATTERNS = ["language_model/*.bin", "language_model/*.binary", "language_model/*.arpa"]
"""The layout of pyctcdecode. Its ``.bin`` is a KenLM file, not a pickle."""

_LM_ATTRIBUTES_FILE = "language_model/attrs.json"
_LFS_POINTER = b"version https://git-lfs"
_NO_PICKLES = "pickled weights (.bin) are never loaded, because they can run code"


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """As the user gave it, without the language."""
    path: Path
    language: str | None = None
    """The language adapter to load."""

    @cached_property
    def languages(self) -> list[str]:
        """The languages of an MMS model, which has one vocabulary for each. Empty for other models."""
        return [code for code, tokens in self._read_json("vocab.json").items() if isinstance(tokens, dict)]

    @property
    def adapter_files(self) -> list[str]:
        return [f"adapter.{self.language}.safetensors"] if self.language else []

    @property
    def has_weights(self) -> bool:
        """An interrupted download leaves the small files, but not the weights or not all of their shards."""
        shards = [path.stem for path in self.path.glob("model-*-of-*.safetensors")]
        has_all_shards = bool(shards) and len(shards) == int(shards[0].split("-")[-1])
        return has_all_shards or (self.path / "model.safetensors").exists()

    @property
    def has_adapter(self) -> bool:
        return all((self.path / name).exists() for name in self.adapter_files)

    @property
    def declares_lm(self) -> bool:
        """A multilingual model's LM belongs to the language that its tokenizer was saved with."""
        if self.language and self.language != self._read_json("tokenizer_config.json").get("target_lang"):
            return False
        return (self.path / _LM_ATTRIBUTES_FILE).parent.is_dir()

    def find_lm(self) -> Path | None:
        """Return the bundled LM. Of two forms, the binary one loads faster, but needs the optional kenlm package."""
        paths = [path for pattern in LM_PATTERNS for path in sorted(self.path.glob(pattern))]
        return paths[0 if find_spec("kenlm") else -1] if paths and self.declares_lm else None

    def read_search_settings(self) -> SearchSettings:
        """pyctcdecode's `alpha` and `beta` are in natural-log units, like `lm_weight` and `word_bonus`."""
        attributes, defaults = self._read_json(_LM_ATTRIBUTES_FILE) if self.find_lm() else {}, SearchSettings()
        try:
            return SearchSettings(
                lm_weight=attributes.get("alpha", defaults.lm_weight),
                word_bonus=attributes.get("beta", defaults.word_bonus),
            )
        except UsageError as error:
            raise InputError(
                self.path / _LM_ATTRIBUTES_FILE, "alpha must be a number >= 0, and beta a number"
            ) from error

    def validate_config(self, is_ctc: bool) -> None:
        """Check the architecture and the language. An encoder (not `is_ctc`) may keep its default adapter."""
        if not (model_type := self._read_json(CONFIG_FILE).get("model_type")):
            reason = f"has no {CONFIG_FILE} with a model_type; name a copy of the model in the transformers format"
            raise InputError(self.name, reason)
        if is_ctc:
            self._validate_ctc_architecture(str(model_type))
        if self.language and not self.languages:
            raise InputError(self.name, f"has no language adapters; remove ':{self.language}' from its name")
        if self.language and self.language not in self.languages:
            variants = [code for code in self.languages if code.startswith(self.language.lower())]
            similar = variants or get_close_matches(self.language.lower(), self.languages, 8)
            choices = f"similar codes: {format_list(similar)}" if similar else f"it has {format_list(self.languages)}"
            raise InputError(self.name, f"has no language {self.language!r}; {choices}")
        if is_ctc and not self.language and len(self.languages) > 1:
            example = "eng" if "eng" in self.languages else self.languages[0]
            raise InputError(
                self.name,
                f"has {len(self.languages):,} languages ({format_list(self.languages)}); "
                f"append one to its name, as in {self.name}:{example}",
            )

    def validate_weights(self) -> None:
        if not self.has_weights:
            if any(self.path.glob(WEIGHTS_PATTERN)):
                raise InputError(self.name, "lacks some shards of its safetensors weights; copy the model again")
            raise InputError(
                self.name,
                f"has no safetensors weights, and {_NO_PICKLES}; convert it with the Hub's safetensors/convert Space, "
                "and name the resulting pull request as ID@refs/pr/N",
            )
        if not self.has_adapter:
            raise InputError(
                self.name, f"has no {self.adapter_files[0]}, and {_NO_PICKLES}; convert or add the adapter"
            )
        for path in [*self.path.glob(WEIGHTS_PATTERN), *(self.path / name for name in self.adapter_files)]:
            with open_bytes(path) as file:
                if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
                    raise InputError(path, "is a Git LFS pointer, not the weights; run git lfs pull")

    def make_missing_head_error(self, description: str) -> InputError:
        return InputError(
            self.name,
            f"{description}, so it has no CTC output layer; name a CTC model, "
            f"or train one on a speech encoder with asr train --frontend {self.name}",
        )

    def _validate_ctc_architecture(self, model_type: str) -> None:
        from transformers.models.auto.modeling_auto import MODEL_FOR_CTC_MAPPING_NAMES

        if model_type not in MODEL_FOR_CTC_MAPPING_NAMES:
            raise self.make_missing_head_error(f"has model_type {model_type!r}")

    def _read_json(self, name: str) -> dict[str, Any]:
        """Return the object in the file `name`, or an empty one if there is no such file."""
        path = self.path / name
        try:
            return dict(json.loads(read_text(path))) if path.is_file() else {}
        except (ValueError, TypeError) as error:
            raise InputError(path, f"is damaged: {error}") from error
