"""Inference backends for acoustic models: ONNX Runtime, PyTorch and transformers."""
