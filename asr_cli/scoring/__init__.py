"""Error rates (WER, CER, PER): loading, pairing and aligning transcripts, significance tests and the HTML report."""
