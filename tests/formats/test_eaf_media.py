"""ELAN appends a media URL to a directory without decoding it."""

import shutil
import subprocess
from xml.etree.ElementTree import Element, tostring

import pytest

from asr_cli.corpus.elan_fill import fill_annotations
from asr_cli.formats.eaf import parse_eaf
from asr_cli.formats.eaf_media import describe_media
from tests.corpus.samples import create_empty_files, write_eaf, write_file

NAMES = ["a b.wav", "a [1].wav", "ñ & 100%.wav", "a%20b.wav"]


@pytest.mark.parametrize("name", NAMES)
def test_both_urls_lead_to_the_media(tmp_path, name):
    media = describe_media(tmp_path / "day 1" / name, tmp_path / "out" / "eaf")
    assert media["RELATIVE_MEDIA_URL"] == f"../../day 1/{name}"
    assert media["MEDIA_URL"] == "file:///" + (tmp_path / "day 1" / name).as_posix().lstrip("/")


@pytest.mark.skipif(not shutil.which("xmllint"), reason="needs xmllint")
def test_urls_have_the_schema_type(tmp_path):
    attributes = "".join(f'<attribute name="{name}" type="anyURI"/>' for name in ("MEDIA_URL", "RELATIVE_MEDIA_URL"))
    element = f'<element name="m"><complexType>{attributes}<attribute name="MIME_TYPE"/></complexType></element>'
    schema = write_file(tmp_path / "m.xsd", f'<schema xmlns="http://www.w3.org/2001/XMLSchema">{element}</schema>')
    media = describe_media(tmp_path / "[100%]" / "ñ b.wav", tmp_path / "[100%]" / "out")
    subprocess.run(["xmllint", "--noout", "--schema", schema, "-"], input=tostring(Element("m", media)), check=True)


@pytest.mark.parametrize(
    "attributes",
    [
        'MEDIA_URL="file:///gone/a [1].wav" RELATIVE_MEDIA_URL="./a [1].wav"',
        'MEDIA_URL="file:///gone/a%20%5B1%5D.wav"',
        'MEDIA_URL="file:///gone/a [1].mp4"',
    ],
)
def test_filled_copy_in_another_directory_links_to_the_media(tmp_path, attributes):
    create_empty_files(tmp_path, "in/a [1].wav")
    source = write_eaf(tmp_path / "in/talk.eaf", {'TIER_ID="t"': [("a1", 0, 500, "")]}, attributes)
    fill_annotations(source, {"a1": "alli"}, tmp_path / "out/talk.eaf")
    assert parse_eaf(tmp_path / "out/talk.eaf").media[0]["RELATIVE_MEDIA_URL"] == "../in/a [1].wav"
