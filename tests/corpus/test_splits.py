from pathlib import Path

import pytest

from asr_cli.corpus.splits import measure_overlap, split_dev
from asr_cli.corpus.utterance import Utterance
from asr_cli.errors import AsrError
from asr_cli.text.rules import TextRules


def make_utterances(counts):
    """`counts` has the number of utterances, of a second each, for each speaker and recording."""
    return [
        Utterance(f"{speaker}{audio}{number}", Path(audio), f"Prompt {number}.", number, 1.0, speaker)
        for (speaker, audio), count in counts.items()
        for number in range(count)
    ]


def split_corpus(utterances, dev_seconds, seed=0):
    return split_dev(utterances, {item.id: 1.0 for item in utterances}, dev_seconds, seed)


def test_speakers_are_disjoint_and_their_shared_prompts_reported():
    """Five speakers read the same 20 prompts."""
    parts = split_corpus(make_utterances({(name, f"{name}.wav"): 20 for name in "abcde"}), 8)
    assert (parts.grouping, len(parts.train), len(parts.dev)) == ("speaker", 80, 20)
    shared = measure_overlap(parts.train, parts.dev, TextRules())
    assert str(shared) == "0 speakers, 0 recordings, 20 sentences in common (the text of 20 of 20 utterances)"


def test_one_speaker_is_split_by_recording():
    parts = split_corpus(make_utterances({("a", f"{name}.wav"): 20 for name in "xyz"}), 0.08 * 60)
    assert (parts.grouping, len(parts.dev), measure_overlap(parts.train, parts.dev, TextRules()).recordings) == (
        "recording",
        20,
        0,
    )


@pytest.mark.parametrize("counts", [(50, 50), (99, 1), (100,)])
def test_a_finer_split_is_taken_where_a_coarse_one_is_far_from_the_requested_size(counts):
    parts = split_corpus(
        make_utterances({(str(index), f"{index}.wav"): count for index, count in enumerate(counts)}), 8
    )
    assert (parts.grouping, len(parts.dev)) == ("utterance", 8)


def test_a_third_of_a_large_corpus_is_not_held_out_for_disjoint_recordings():
    parts = split_corpus(make_utterances({("a", f"{name}.wav"): 1000 for name in "xyz"}), 240)
    assert (parts.grouping, len(parts.dev)) == ("utterance", 240)


def test_split_is_a_deterministic_partition():
    utterances = make_utterances({(f"s{number}", f"{number}.wav"): 5 for number in range(40)})
    first, again, other = (split_corpus(utterances, 20, seed) for seed in (1, 1, 2))
    assert first == again != other
    assert sorted(first.train + first.dev, key=utterances.index) == utterances


def test_the_smallest_corpora():
    parts = split_corpus(make_utterances({(None, "a.wav"): 2}), 100)
    assert (len(parts.train), len(parts.dev)) == (1, 1)
    with pytest.raises(AsrError, match="two utterances"):
        split_corpus(make_utterances({(None, "a.wav"): 1}), 1)


def test_overlap_normalizes_paths_and_text():
    first, second = Utterance("1", Path("a.wav"), "Hello!"), Utterance("2", Path.cwd() / "x/../a.wav", "hello")
    shared = measure_overlap([first], [second], TextRules())
    assert (shared.speakers, shared.recordings, shared.sentences) == (0, 1, 1)
    assert not measure_overlap([first], [Utterance("3", None, None)], TextRules())
