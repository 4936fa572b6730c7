"""Text normalization, tokenizers, lexicons and phrase lists."""
