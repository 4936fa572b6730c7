"""CTC decoding: greedy and prefix beam search with LM fusion, forced alignment, word confidence and tuning."""
