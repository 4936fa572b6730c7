import json

import numpy as np
import pytest

from asr_cli import Recognizer, score
from asr_cli.alignment.forced import align_transcript, extract_utterances, is_aligned
from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.corpus.reading import read_corpus
from asr_cli.runtime.model import load_model
from tests.audio.signals import make_noise
from tests.synthetic_audio import GAP_SECONDS, generate_sentences, synthesize_speech, write_audio

LINES = [*generate_sentences(12, seed=7), " ".join(generate_sentences(20, seed=8))]


@pytest.fixture(scope="module")
def audio_path(tmp_path_factory):
    samples = np.concatenate([part for line in LINES for part in (synthesize_speech(line), make_noise(1.5))])
    return write_audio(tmp_path_factory.mktemp("audio") / "long.wav", samples)


def test_words_are_normalized_and_timed_including_oov_words(asr, toy_model, audio_path, tmp_path):
    (tmp_path / "long.txt").write_text("\n\n".join(LINES).upper().replace("\n", ", 7\n", 1), "utf-8")
    segments = json.loads(asr("align", audio_path, tmp_path / "long.txt", "-m", toy_model).stdout)["segments"]
    words = [word for segment in segments for word in segment["words"]]
    assert [word["text"] for word in words if word["text"] != "7"] == " ".join(LINES).split()
    assert [word["confidence"] for word in words if word["text"] == "7"] == [0]
    expected_end = len(synthesize_speech(" ".join(LINES))) / SAMPLE_RATE + 12 * (1.5 + GAP_SECONDS)
    assert words[-1]["end"] == pytest.approx(expected_end, abs=0.3)


def test_manifest_has_short_utterances_and_omits_unspoken_lines(asr, toy_model, audio_path, tmp_path):
    (tmp_path / "long.txt").write_text("\n".join([*LINES[:5], "ttt ŋŋŋ mmm kkk", *LINES[5:]]), "utf-8")
    asr("align", audio_path, tmp_path / "long.txt", "-m", toy_model, "--manifest", tmp_path / "segments.jsonl")
    utterances = read_corpus(tmp_path / "segments.jsonl").utterances
    references = [utterance.text for utterance in utterances]
    assert references[:12] == LINES[:12]
    assert max(utterance.duration for utterance in utterances) < 16
    hypotheses = [transcript.text for _, transcript in Recognizer.load(toy_model).transcribe_corpus(utterances)]
    assert score(references, hypotheses).wer < 0.03


def test_text_of_another_recording_gives_no_manifest(asr, toy_model, audio_path, tmp_path):
    (tmp_path / "other.txt").write_text("\n".join(generate_sentences(30, seed=9)), "utf-8")
    result = asr("align", audio_path, tmp_path / "other.txt", "-m", toy_model, "--manifest", tmp_path / "out.jsonl")
    assert result.exit_code == 1
    assert "matches no part of" in result.stderr
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize("index", [0, 9, len(LINES)])
def test_alignment_recovers_after_more_unread_text_than_the_audio_has_frames(toy_model, audio_path, index):
    unread = generate_sentences(1500, seed=10, words=["ttt", "ŋom", "kmk", "aoa", "tɛm"])
    transcript = align_transcript(load_model(toy_model), audio_path, [*LINES[:index], *unread, *LINES[index:]])
    assert len(transcript.words) == len(" ".join(LINES + unread).split())
    assert " ".join(utterance.text for utterance in extract_utterances(transcript)) == " ".join(LINES)


def test_untranscribed_speech_is_skipped(toy_model, audio_path):
    model = load_model(toy_model)
    expected = align_transcript(model, audio_path, LINES).words[-len(LINES[12].split()) :]
    transcript = align_transcript(model, audio_path, LINES[12:])
    assert [word.start for word in transcript.words] == pytest.approx([word.start for word in expected], abs=0.1)
    assert all(map(is_aligned, transcript.segments))
