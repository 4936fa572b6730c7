import random

import jiwer

from asr_cli.scoring.edit_distance import count_errors, find_correct_tokens


def test_error_count_and_correct_tokens_match_jiwer():
    rng = random.Random(0)
    for _ in range(100):
        reference, hypothesis = (rng.choices("abc", k=rng.randint(1, 12)) for _ in range(2))
        expected = jiwer.process_words(" ".join(reference), " ".join(hypothesis))
        assert count_errors(reference, hypothesis) == expected.substitutions + expected.deletions + expected.insertions
        assert find_correct_tokens(reference, hypothesis) == [
            chunk.type == "equal"
            for chunk in expected.alignments[0]
            for _ in range(chunk.hyp_start_idx, chunk.hyp_end_idx)
        ]
