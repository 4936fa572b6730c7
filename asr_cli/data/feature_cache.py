"""The features of all utterances in one memory-mapped file, so that memory use does not grow with the corpus.

Each utterance's frames are followed by two rows with the mean and the standard deviation of its CMVN, which
multi-condition training needs to restore the power spectrum.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asr_cli.audio.samples import is_silent
from asr_cli.corpus.audio_loader import AudioSegment, map_audio_segments
from asr_cli.corpus.utterance import Utterance
from asr_cli.data.resource_guard import ResourceGuard
from asr_cli.errors import AsrError
from asr_cli.features.cmvn import Cmvn, compute_cmvn_stats, convert_stats_to_cmvn
from asr_cli.features.config import FeatureConfig
from asr_cli.features.extractor import FeatureExtractor
from asr_cli.files import atomic_write, write_text
from asr_cli.model_io.audio_hashes import hash_samples
from asr_cli.reporting import Reporter

CMVN_ROW_COUNT = 2


class CacheEntry(NamedTuple):
    first_frame: int = 0
    frame_count: int = 0
    """0 if the audio is silent, too long or unreadable."""
    seconds: float = 0.0
    source_rate: int = 0
    error: str = ""
    audio_hash: str = ""


@dataclass(frozen=True)
class FeatureCache:
    features: NDArray[np.float16]
    """(frames, dim) of all utterances, concatenated."""
    entries: list[CacheEntry]
    """One for each utterance."""
    cmvn_stats: Tensor
    """The statistics that corpus CMVN applied, which the network needs at inference time."""


def cache_features(
    utterances: Sequence[Utterance],
    extractor: FeatureExtractor,
    *,
    cmvn_utterance_count: int,
    max_utterance_seconds: float,
    directory: Path,
    deadline: float | None,
    reporter: Reporter,
) -> FeatureCache:
    """Compute the features, unless `directory` has them for the same audio files and settings.

    Corpus CMVN is estimated on the first `cmvn_utterance_count` utterances. With 0, it keeps `extractor.cmvn_stats`.
    """
    config, cmvn_stats = extractor.config, extractor.cmvn_stats
    key = compute_cache_key(
        utterances, (CMVN_ROW_COUNT, config, max_utterance_seconds, cmvn_utterance_count, cmvn_stats.tolist())
    )
    features_path, index_path = directory / f"features-{key}.float16", directory / f"features-{key}.json"
    if not (index_path.exists() and features_path.exists()):
        for stale_path in directory.glob("features-*"):
            stale_path.unlink()
        guard = ResourceGuard(directory, deadline, "feature extraction")
        with atomic_write(features_path) as temporary_path:
            with temporary_path.open("wb") as file:
                entries = _write_features(utterances, extractor, max_utterance_seconds, file, guard, reporter)
            if config.cmvn_type != "utterance" and temporary_path.stat().st_size:
                spectra = np.memmap(temporary_path, np.float16, "r+").reshape(-1, config.dim)[:, : config.spectrum_dim]
                if config.cmvn_type == "speaker":
                    for group in _group_by_speaker(utterances, entries):
                        _normalize_in_place(
                            spectra, group, _sum_cmvn_stats(spectra, group, extractor.compute_speaker_stats)
                        )
                else:
                    if cmvn_utterance_count:
                        cmvn_stats = _sum_cmvn_stats(spectra, entries[:cmvn_utterance_count], compute_cmvn_stats)
                    _normalize_in_place(spectra, dict.fromkeys(entries), cmvn_stats)
                del spectra  # Windows cannot rename a mapped file
            write_text(index_path, json.dumps({"entries": entries, "cmvn_stats": cmvn_stats.tolist()}))
    index = json.loads(index_path.read_bytes())
    return FeatureCache(
        open_features(directory, config),
        [CacheEntry(*fields) for fields in index["entries"]],
        torch.tensor(index["cmvn_stats"], dtype=torch.float64),
    )


def open_features(directory: Path, config: FeatureConfig) -> NDArray[np.float16]:
    (path,) = directory.glob("features-*.float16")
    features = np.memmap(path, np.float16, "r") if path.stat().st_size else np.zeros(0, np.float16)
    return np.asarray(features).reshape(-1, config.dim)


def compute_cache_key(utterances: Sequence[Utterance], settings: object) -> str:
    """Return a digest that changes with `settings`, the utterances, or their files' sizes and modification times."""

    @cache
    def get_file_version(path: Path | None) -> object:
        stat = path.stat() if path and path.is_file() else None
        return stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)

    digest = hashlib.sha256(repr(settings).encode())
    for utterance in utterances:
        digest.update(repr((utterance, get_file_version(utterance.audio))).encode())
    return digest.hexdigest()[:16]


def _write_features(
    utterances: Sequence[Utterance],
    extractor: FeatureExtractor,
    max_seconds: float,
    file: IO[bytes],
    guard: ResourceGuard,
    reporter: Reporter,
) -> list[CacheEntry]:
    """Only utterance CMVN is applied here. Utterances with the same audio segment share one entry."""

    def extract_features(_: Utterance, segment: AudioSegment) -> tuple[CacheEntry, bytes]:
        entry = CacheEntry(seconds=segment.seconds, source_rate=segment.source_rate)
        if is_silent(segment.samples) or entry.seconds > max_seconds:
            return entry, b""
        samples = torch.tensor(segment.samples)
        spectrum = extractor.compute_log_spectrum(samples)
        entry = entry._replace(frame_count=len(spectrum), audio_hash=hash_samples(segment.samples))
        rows = torch.nn.functional.pad(
            extractor.append_auxiliary_features(spectrum, samples), (0, 0, 0, CMVN_ROW_COUNT)
        )
        if extractor.config.cmvn_type == "utterance" and extractor.config.spectrum_dim:
            _normalize_rows(rows[:, : extractor.config.spectrum_dim], extractor.get_cmvn(spectrum))
        return entry, rows.half().numpy().tobytes()

    distinct = {_get_segment_key(utterance): utterance for utterance in reversed(utterances)}
    entries, frame_count = {}, 0
    results = map_audio_segments(extract_features, reversed(distinct.values()), max_loaded_seconds=max_seconds)
    for done_count, (utterance, result) in enumerate(results, 1):
        entry, data = (CacheEntry(error=str(result)), b"") if isinstance(result, AsrError) else result
        entries[_get_segment_key(utterance)] = entry._replace(first_frame=frame_count)
        frame_count += entry.frame_count and entry.frame_count + CMVN_ROW_COUNT
        file.write(data)
        guard.check_progress(done_count / len(distinct), file.tell())
        reporter.on_preprocessing_progress(done_count, len(distinct), "extracting features")
    return [entries[_get_segment_key(utterance)] for utterance in utterances]


def _get_segment_key(utterance: Utterance) -> object:
    return utterance.recording_key, utterance.offset, utterance.duration, utterance.channel


def _group_by_speaker(utterances: Sequence[Utterance], entries: Sequence[CacheEntry]) -> list[list[CacheEntry]]:
    """An entry that several utterances share is in one group only."""
    groups = defaultdict(list)
    for entry, utterance in dict(zip(entries, utterances, strict=True)).items():
        groups[utterance.speaker_key].append(entry)
    return list(groups.values())


def _view_rows(spectra: NDArray[np.float16], entries: Iterable[CacheEntry]) -> Iterator[Tensor]:
    """Yield the frames and CMVN rows of each entry that has any."""
    for entry in entries:
        if entry.frame_count:
            yield torch.from_numpy(spectra[entry.first_frame :][: entry.frame_count + CMVN_ROW_COUNT])


def _sum_cmvn_stats(
    spectra: NDArray[np.float16], entries: Iterable[CacheEntry], compute_stats: Callable[[Tensor], Tensor]
) -> Tensor:
    empty_stats = compute_cmvn_stats(torch.zeros(0, spectra.shape[1]))
    return sum((compute_stats(rows[:-CMVN_ROW_COUNT]) for rows in _view_rows(spectra, entries)), empty_stats)


def _normalize_in_place(spectra: NDArray[np.float16], entries: Iterable[CacheEntry], cmvn_stats: Tensor) -> None:
    cmvn = convert_stats_to_cmvn(cmvn_stats)
    for rows in _view_rows(spectra, entries):
        _normalize_rows(rows, cmvn)


def _normalize_rows(rows: Tensor, cmvn: Cmvn) -> None:
    rows[:-CMVN_ROW_COUNT] = cmvn.normalize(rows[:-CMVN_ROW_COUNT].float())
    rows[-2:-1], rows[-1:] = cmvn
