"""Labels that hold part of a character's UTF-8 encoding, as byte-level BPE and byte fallback produce.

A byte that is not a whole character is written as a private-use code point, so that a label is always valid text.
"""

import re

_BYTE_SYMBOL_OFFSET = 0xF0000
_SURROGATE_OFFSET = 0xDC00  # of the "surrogateescape" error handler
_BYTE_SYMBOL = re.compile("[\U000f0080-\U000f00ff]")
_SYMBOL_BY_SURROGATE = {_SURROGATE_OFFSET + byte: _BYTE_SYMBOL_OFFSET + byte for byte in range(0x80, 0x100)}
_SURROGATE_BY_SYMBOL = {symbol: surrogate for surrogate, symbol in _SYMBOL_BY_SURROGATE.items()}


def has_byte_symbols(text: str) -> bool:
    return _BYTE_SYMBOL.search(text) is not None


def decode_token(token: bytes) -> str:
    """Decode the whole characters of `token`, and write its other bytes as byte symbols."""
    return token.decode("utf-8", "surrogateescape").translate(_SYMBOL_BY_SURROGATE)


def split_into_bytes(text: str) -> str:
    """Write each non-ASCII character as byte symbols. All label sequences that spell a text then compare equal."""
    return _encode_utf8(text).decode("ascii", "surrogateescape").translate(_SYMBOL_BY_SURROGATE)


def join_bytes(text: str) -> str:
    """Decode the byte symbols in `text`. An invalid sequence becomes U+FFFD."""
    return _encode_utf8(text).decode("utf-8", "replace")


def _encode_utf8(text: str) -> bytes:
    return text.translate(_SURROGATE_BY_SYMBOL).encode("utf-8", "surrogateescape")
