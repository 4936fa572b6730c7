"""Silero VAD 6.3 (github.com/snakers4/silero-vad), by the Silero Team, under the MIT licence in this directory.

``scripts/convert_silero.py`` wrote ``vad.onnx`` from the released weights.
"""
