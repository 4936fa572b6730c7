import itertools

import numpy as np
import pytest

from asr_cli.decoding.alignment import align_labels, align_words, compute_viterbi_score
from asr_cli.decoding.decoder import BeamDecoder
from asr_cli.errors import AsrError, UsageError
from tests.decoding.synthetic import LETTERS, build_word_lm, make_log_probs, random_log_probs


def align_text(log_probs, text):
    words = [(word, [LETTERS.index(letter) for letter in word]) for word in text.split()]
    return align_words(log_probs, words, frame_seconds=1, delimiter=1)


def random_text(seed, word_count):
    generator = np.random.default_rng(seed)
    return " ".join("".join(generator.choice([*"etaoinshr"], generator.integers(1, 8))) for _ in range(word_count))


def get_start_frames(text, offset=0):
    return [offset + 2 * start for start in itertools.accumulate([0] + [len(word) + 1 for word in text.split()[:-1]])]


@pytest.mark.parametrize(("frames", "length"), [(1, 1), (12, 5), (300, 40), (900, 600)])
def test_alignment_matches_torchaudio(frames, length):
    torch, functional = pytest.importorskip("torch"), pytest.importorskip("torchaudio.functional")
    if not hasattr(functional, "forced_align"):
        pytest.skip("this torchaudio has no forced_align")
    log_probs, labels = random_log_probs(frames, frames, 6), np.random.default_rng(0).integers(1, 6, length)
    path, path_scores = functional.forced_align(torch.tensor(log_probs)[None], torch.tensor(labels)[None])
    assert compute_viterbi_score(log_probs, labels) == pytest.approx(float(path_scores.sum()), rel=1e-5)
    assert align_labels(log_probs, labels) == path[0].tolist()


def test_timestamps_come_from_alignment_not_from_first_emission():
    log_probs = make_log_probs([*"a ", {"b": 0.01, "": 0.99}, *[""] * 22, "b"])
    decoder = BeamDecoder(LETTERS, build_word_lm("a b"))
    words = decoder.words(log_probs, decoder.decode(log_probs)[0], frame_seconds=0.5)
    assert [(word.text, word.start, word.end) for word in words] == [("a", 0, 0.5), ("b", 25, 25.5)]


@pytest.mark.parametrize("labels", [LETTERS, ["", " a", "b", " ", "<unk>", "c"]])
def test_timestamps_are_monotonic(labels):
    decoder = BeamDecoder(labels, build_word_lm("a ab c"))
    for seed in range(20):
        log_probs = random_log_probs(seed, 60, len(labels), logit_scale=3)
        best = decoder.decode(log_probs)[0]
        words = decoder.words(log_probs, best, 1)
        assert [word.text for word in words] == best.text.split()
        times = [0, *(time for word in words for time in (word.start, word.end)), 60]
        assert times == sorted(times)
        assert all(word.start < word.end and 0 <= word.confidence <= 1 for word in words)


def test_words_forced_by_lexicon_have_low_confidence():
    decoder = BeamDecoder(LETTERS, lexicon=["yes", "no"])

    def get_confidences(units):
        log_probs = make_log_probs(units, noise_floor=1e-3)
        return [word.confidence for word in decoder.words(log_probs, decoder.decode(log_probs)[0], 0.02)]

    assert get_confidences("no")[0] > 0.8
    forced = get_confidences(["b", "a", "n", {"a": 0.9, "o": 0.1}, "n", "a"])
    assert forced
    assert max(forced) < 0.3


def test_word_posterior_sums_over_label_timings():
    log_probs = make_log_probs(["a", "b", "b", "c"])[[0, 2, 2, 6]]
    log_probs[1] = make_log_probs([{"a": 0.5, "b": 0.5}])[0]
    assert align_text(log_probs, "abc")[0].confidence > 0.99
    assert align_text(make_log_probs(["a", {"b": 0.3, "d": 0.7}, "c"]), "abc")[0].confidence == pytest.approx(
        0.3, abs=0.01
    )


def test_long_alignment_skips_silence_and_untranscribed_speech():
    first, untranscribed, second = random_text(0, 900), random_text(1, 150), random_text(2, 900)
    chunks = [
        make_log_probs([""] * 2000),
        make_log_probs(first + " "),
        make_log_probs(untranscribed + " "),
        make_log_probs([""] * 3000),
        make_log_probs(second),
    ]
    offsets = np.cumsum([0, *map(len, chunks)])
    words = align_text(np.concatenate(chunks), f"{first} {second}")
    expected = get_start_frames(first, offsets[1]) + get_start_frames(second, offsets[4])
    assert sum(word.start != start for word, start in zip(words, expected, strict=True)) <= 2


@pytest.mark.parametrize(("position", "length"), [(600, 5), (600, 40), (600, 400), (0, 400), (1200, 800)])
def test_text_absent_from_audio_affects_only_adjacent_words(position, length):
    reference = random_text(0, 1200)
    text = " ".join([*reference.split()[:position], random_text(1, length), *reference.split()[position:]])
    words = align_text(make_log_probs(reference), text)
    starts = [word.start for word in words[:position] + words[position + length :]]
    assert sum(start != expected for start, expected in zip(starts, get_start_frames(reference), strict=True)) < 30
    assert np.median([word.confidence for word in words[position : position + length]]) < 0.1
    times = [time for word in words for time in (word.start, word.end)]
    assert times == sorted(times)


def test_path_reaches_final_state_with_few_spare_frames():
    text = random_text(0, 1500)
    labels = [LETTERS.index(letter) for letter in text]
    path = align_labels(make_log_probs([""] * (len(text) * 6 // 10)), labels)
    assert [label for label, _ in itertools.groupby(path) if label] == labels


def test_too_few_frames_and_invalid_labels_are_errors():
    with pytest.raises(AsrError, match="needs at least 5 frames but the audio has 4"):
        align_text(make_log_probs("ab"), "aaa")
    assert compute_viterbi_score(make_log_probs("ab"), [2, 2, 2]) == -np.inf
    with pytest.raises(UsageError, match="from 0 to 28"):
        align_labels(make_log_probs("ab"), [29])


def test_empty_text_aligns_to_blanks():
    log_probs = make_log_probs("ab")
    assert align_text(log_probs, "") == ()
    assert compute_viterbi_score(log_probs, []) == pytest.approx(log_probs[:, 0].sum())
