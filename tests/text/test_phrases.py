import pytest

from asr_cli import AsrError, Recognizer
from asr_cli.text.phrases import read_phrases
from tests.recipes import STORED
from tests.synthetic_audio import synthesize_speech, write_audio


@pytest.mark.parametrize(
    "content",
    [
        "Acme Turbo\nZed\n",
        "\ufeffAcme Turbo \r\n\r\n Zed",
        '"Acme Turbo";\n;\n"Zed";\n',
        'name,price\n"Acme\nTurbo",9.99\nZed,1\n',
        "Product Names\nAcme Turbo\nZed\n",
        "Our range in 2020\n\nsku,Name,price\n1,Acme Turbo,9.99\n2,Zed,\n3\n",
    ],
)
def test_phrase_list_variants_parse_identically(content, tmp_path):
    (tmp_path / "list.txt").write_bytes(content.encode())
    assert read_phrases(tmp_path / "list.txt") == ["Acme Turbo", "Zed"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Acme\nZed, Yak\n", ":2: has several cells"),
        ('"Acme\nZed', "stray quote"),
        ("\n", "no phrases"),
        ("a" * 201, "limit"),
    ],
)
def test_ambiguous_or_invalid_list_is_rejected(content, message, tmp_path):
    (tmp_path / "list.txt").write_text(content)
    with pytest.raises(AsrError, match=message):
        read_phrases(tmp_path / "list.txt")


def test_hotword_file_and_options_are_merged(asr, tmp_path):
    (tmp_path / "list.txt").write_text("Zed\n")
    options = ["--model", STORED / "model", "--hotwords", tmp_path / "list.txt", "--hotword", "Yak"]
    result = asr("transcribe", write_audio(tmp_path / "a.wav", synthesize_speech("ka")), *options)
    assert (result.stdout, "yak, zed" in result.stderr) == ("ka\n", True)


def test_hotword_oov_marks_are_stripped_only_if_it_becomes_encodable():
    decoder = Recognizer.load(STORED / "model", hotwords=["Kó-Ŋa", "Kä-2"]).decoder
    assert (decoder.hotwords, decoder.unspellable) == (("ko ŋa", "kä-2"), ["kä-2"])


@pytest.mark.parametrize(
    "phrases", [["zed", "yak", "product", "ox"], ["zed", "keyword", "ox"], ["name", "zed"], ["zed", "term"]]
)
def test_column_name_in_a_plain_list_is_a_phrase(phrases, tmp_path):
    (tmp_path / "list.txt").write_text("\n".join(phrases))
    assert read_phrases(tmp_path / "list.txt") == phrases


def test_single_column_spreadsheet_has_a_header(tmp_path):
    (tmp_path / "list.csv").write_text("Product\nzed\nname\n")
    assert read_phrases(tmp_path / "list.csv") == ["zed", "name"]
