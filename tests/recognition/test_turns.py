import numpy as np

from asr_cli.audio.samples import SAMPLE_RATE
from asr_cli.recognition.turns import order_turns
from asr_cli.transcript import Segment, Word
from tests.audio.signals import make_noise
from tests.synthetic_audio import synthesize_speech, write_audio

TURNS = [(1, "tama ka"), (2, "moŋ"), (1, "oka tok"), (2, "kam ta")]


def synthesize_call(turns):
    parts = []
    for channel, text in turns:
        speech = synthesize_speech(text)
        parts.append(np.roll([speech, make_noise(len(speech) / SAMPLE_RATE)], channel - 1, axis=0))
    return np.concatenate(parts, axis=1)


def test_segment_is_split_where_the_other_channel_answers_in_its_pause():
    question = Segment(0, 4, "a b c", (Word("a", 0.2, 0.5), Word("b", 1.2, 1.5), Word("c", 3, 3.5)), channel=1)
    answer = Segment(0, 4, "d", (Word("d", 2, 2.5),), channel=2)
    assert [(turn.channel, turn.text) for turn in order_turns([answer, question])] == [(1, "a b"), (2, "d"), (1, "c")]


def test_turns_of_a_short_call_are_in_time_order(recognizer):
    transcript = recognizer.transcribe(synthesize_call(TURNS), SAMPLE_RATE, channel="split", word_times=False)
    assert [(segment.channel, segment.text) for segment in transcript.segments] == TURNS


def test_row_ids_do_not_depend_on_which_side_speaks(asr, toy_model, tmp_path):
    for turns, expected_texts in [(TURNS[:2], ["tama ka", "moŋ"]), (TURNS[1:2], ["", "moŋ"])]:
        path = write_audio(tmp_path / "call.wav", synthesize_call(turns))
        result = asr("transcribe", path, "-m", toy_model, "--channel", "split", "-f", "tsv")
        assert result.stdout == "call-channel1\t{}\ncall-channel2\t{}\n".format(*expected_texts)
