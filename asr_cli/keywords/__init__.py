"""Keyword search (KWS): an index of pruned CTC posteriors, Viterbi search in it, and term-weighted value scoring."""
