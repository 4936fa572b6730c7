import random
from itertools import pairwise

import av
import pytest

from asr_cli.corpus.reading import read_corpus
from asr_cli.formats.cue_layout import layout_cues, measure_width
from asr_cli.formats.registry import FORMATS
from asr_cli.transcript import Segment
from tests.formats.transcripts import AWKWARD, SIMPLE, TWO_CHANNELS, make_segment, make_transcript


def parse_srt(text):
    read = pytest.importorskip("srt").parse(text)
    return [(cue.start.total_seconds(), cue.end.total_seconds(), cue.content.replace("\u2060", "")) for cue in read]


def parse_vtt(text):
    def seconds(time):
        return time.in_seconds() + time.milliseconds / 1000

    read = pytest.importorskip("webvtt").from_string(text)
    return [(seconds(cue.start_time), seconds(cue.end_time), cue.text) for cue in read]


@pytest.mark.parametrize(("name", "parse"), [("srt", parse_srt), ("vtt", parse_vtt)])
class TestReadBack:
    def test_times_and_text(self, name, parse):
        assert parse(FORMATS[name].render_transcript(SIMPLE)) == [(1, 2, "alli puncha"), (5, 6, "ŋa")]
        assert parse(FORMATS[name].render_transcript(make_transcript(make_segment("late", 3725.5), duration=3726))) == [
            (3725.5, 3726, "late")
        ]
        assert parse(FORMATS[name].render_transcript(make_transcript())) == []

    def test_channels_are_labelled(self, name, parse):
        shown = [text for *_, text in parse(FORMATS[name].render_transcript(TWO_CHANNELS))]
        assert shown == ["[channel 1] hello there", "[channel 2] hi", "[channel 1] bye"]

    def test_special_text_stays_text(self, tmp_path, name, parse):
        path = tmp_path / f"a.{name}"
        path.write_text(
            written := FORMATS[name].render_transcript(make_transcript(make_segment(AWKWARD))), encoding="utf-8"
        )
        assert written.count("-->") == 1
        assert parse(written)[0][2].split() == read_corpus(path).utterances[0].text.split() == AWKWARD.split()
        with av.open(str(path)) as file:  # FFmpeg, as in most players, turns what it takes for a tag into a style
            (shown,) = next(file.demux()).decode()
        assert {"<script>", "<i>"} <= set(shown.ass.decode().replace("\u2060", "").split())


@pytest.mark.parametrize("step", [0.15, 0.4, 1.5])
def test_unbroken_speech_becomes_readable_cues(step):
    generator = random.Random(0)
    text = " ".join("x" * generator.randint(1, 12) for _ in range(500))
    result = layout_cues(make_transcript(make_segment(text, step=step), duration=1000))
    assert " ".join(line for cue in result for line in cue.lines) == text
    assert all(
        len(cue.lines) <= 2 and max(map(len, cue.lines)) <= 42 and cue.end_ms - cue.start_ms <= 7000 for cue in result
    )
    assert all(first.end_ms <= second.start_ms for first, second in pairwise(result))
    assert min(len(" ".join(cue.lines).split()) for cue in result) > 1


def test_overlapping_turns_are_shown_at_once():
    result = layout_cues(make_transcript(make_segment("a b c d", 1), make_segment("x", 1.5)))
    assert result == [(1000, 2500, ["a b c d"]), (1500, 2500, ["x"])]


def test_a_cue_ends_at_a_pause():
    first, second = "the quick brown fox jumps over the dog", "and then it runs far away into the deep dark green woods"
    result = layout_cues(make_transcript(make_segment(first), make_segment(second, 3.7)))
    assert [" ".join(cue.lines) for cue in result] == [first, second]


@pytest.mark.parametrize("text", ["今天天气很好，我们去「公园」用iPhone拍照吧。" * 9, "วันนี้อากาศดีเราไปเที่ยวกันเถอะ" * 9])
def test_a_script_without_spaces_is_broken_between_letters(text):
    result = layout_cues(make_transcript(make_segment(text, step=40), duration=40))
    lines = [line for cue in result for line in cue.lines]
    assert "".join(lines) == text
    assert max(map(measure_width, lines)) <= 42 and max(cue.end_ms - cue.start_ms for cue in result) <= 7000
    assert not any(line[0] in "，。」ัี่้P" or line[-1] in "「เไ" for line in lines)


def test_a_segment_without_word_times_is_spread_evenly():
    result = layout_cues(make_transcript(Segment(0, 10, "a b c d")))
    assert result == [(0, 5000, ["a b"]), (5000, 10_000, ["c d"])]
