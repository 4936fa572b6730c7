"""System combination: ROVER for transcripts, and CombMNZ for keyword hits."""
