import os
import stat

import pytest

from asr_cli.errors import InputError
from asr_cli.files import atomic_write, decode_text


def test_bom_is_removed():
    assert decode_text("\ufeffŋa\n".encode(), "a.txt") == "ŋa\n"


@pytest.mark.parametrize(
    ("data", "line"), [(b"a\nb\xff", 2), (b"\xef\xbb\xbfa\n\n\xff", 3), (b"a\nb\0", 2), ("a\nb".encode("utf-16-le"), 1)]
)
def test_invalid_text_is_reported_with_its_line(data, line):
    with pytest.raises(InputError, match=f"a.txt:{line}: is not UTF-8"):
        decode_text(data, "a.txt")


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
@pytest.mark.parametrize("mode", [0o600, 0o400, 0o664])
def test_replaced_file_keeps_its_mode_and_is_never_more_visible(tmp_path, mode):
    (path := tmp_path / "a.txt").write_text("old")
    path.chmod(mode)
    with atomic_write(path) as temporary_path:
        temporary_path.write_text("new")
        assert temporary_path.stat().st_mode & 0o077 == mode & 0o077
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)
