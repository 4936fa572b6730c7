"""Acoustic features: STFT, log-mel, MFCCs, deltas, pitch and CMVN."""
