"""The media links of an ELAN file.

ELAN neither percent-encodes nor decodes them: a URL is ``file://`` followed by the path (its ``FileUtility``).
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote

_MIME_TYPES = {".wav": "audio/x-wav", ".mp4": "video/mp4", ".mov": "video/quicktime", ".mpg": "video/mpeg"}
_FILE_SCHEME = re.compile(r"^file:(?:/*(?=[A-Za-z]:|\.\.?/)|/*(?=/))")
_INVALID_IN_XML = re.compile("[\x00-\x1f\udc80-\udcff]")
_INVALID_IN_SCHEMA = re.compile(r"[\[\]]|%(?![0-9A-Fa-f]{2})|#(?=.*#)")
"""The characters that the schema's type ``anyURI`` rejects. It accepts spaces and non-ASCII letters."""


def describe_media(audio: Path, output_directory: Path | None) -> dict[str, str]:
    """The attributes of a ``MEDIA_DESCRIPTOR``. Without `output_directory`, the file is taken to be beside `audio`."""
    path = audio.parent.resolve() / audio.name
    relative_url = format_relative_url(path, output_directory or path.parent)
    url = _encode_characters(_INVALID_IN_XML, f"file:{'' if path.drive[:1] == os.sep else '///'}{_to_url_path(path)}")
    if relative_url and not _INVALID_IN_SCHEMA.search(relative_url):  # ELAN falls back on the relative URL
        url = _encode_characters(_INVALID_IN_SCHEMA, url)
    attributes = {"MEDIA_URL": url, "MIME_TYPE": _MIME_TYPES.get(audio.suffix.lower(), "audio/*")}
    return attributes | ({"RELATIVE_MEDIA_URL": relative_url} if relative_url else {})


def format_relative_url(path: Path, directory: Path) -> str | None:
    """The URL of `path` from `directory`, or None if they are on different drives."""
    try:
        relative = Path(os.path.relpath(path.parent.resolve() / path.name, directory.resolve())).as_posix()
    except ValueError:
        return None
    return _encode_characters(_INVALID_IN_XML, relative if relative.startswith("../") else f"./{relative}")


def list_linked_paths(descriptor: Mapping[str, str]) -> list[str]:
    """The paths that the URLs of `descriptor` can mean, the relative first. Other programs do percent-encode."""
    urls = (descriptor.get(name) for name in ("RELATIVE_MEDIA_URL", "RELATIVE_LINK_URL", "MEDIA_URL", "LINK_URL"))
    paths = (_FILE_SCHEME.sub("", url.replace("\\", "/")) for url in urls if url)
    return [form for path in paths for form in (path, unquote(path, errors="surrogateescape"))]


def _to_url_path(path: Path) -> str:
    return path.as_posix() if path.drive else path.as_posix().lstrip("/")


def _encode_characters(pattern: re.Pattern[str], url: str) -> str:
    return pattern.sub(lambda match: quote(match[0], errors="surrogateescape"), url)
