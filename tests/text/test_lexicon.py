import pytest

from asr_cli.errors import InputError
from asr_cli.text.lexicon import read_lexicon, read_stored_lexicon, write_lexicon

EXPECTED = {"a": [("AH",), ("EY",)], "and": [("AE", "N", "D")], "o'er": [("AO", "R")]}


def parse_text(tmp_path, text):
    (tmp_path / "lexicon").write_bytes(text.encode())
    return read_lexicon(tmp_path / "lexicon")


@pytest.mark.parametrize(
    "text",
    [
        ";;; a comment\na  AH\na(2)  EY\nand  AE N D # a remark\n\no'er  AO R\n",
        "\ufeffa AH\r\na EY\r\na EY\r\nand AE N D\r\no'er AO R",
        "a 1.0 AH\na 0.25 EY\nand 1 AE N D\no'er 1e-3 AO R\n",
        "a\t0.99\t0.1\t1.2\t0.9\tAH\na\tEY\nand\tAE N D\no'er\tAO R\n",
        "Word,Pronunciation\na,AH\na,EY\n,\nand,AE N D\no'er,AO R\n",
        'My words;;\n\nGloss;WORD;Phones\none;"a";"AH"\none;a;EY\n"plus; too";and;AE N D\nover;o\'er;AO R\n',
        "a,AH,,\na,EY,,\nand,AE,N,D\no'er,AO,R,\n",
        "Phones,Word\nAH,a\nEY,a\nAE N D,and\nAO R,o'er\n",
        "Field notes\t\t\na\tAH\tweak form\na\tEY\nand\tAE N D\t\no'er\tAO R\trare\n",
        "word pronunciation\na AH\na EY\nand AE N D\no'er AO R\n",
    ],
    ids=[
        "cmu",
        "kaldi",
        "kaldi-probabilities",
        "mfa",
        "csv",
        "titled",
        "a-cell-a-phone",
        "phones-first",
        "remarks",
        "heading",
    ],
)
def test_lexicon_format_variants_parse_identically(tmp_path, text):
    assert parse_text(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    "text", ["yes\nnew york\n\nno\n", "yes 12\nnew 7\nyork 2\nno 1\n", '"yes",\nnew,\nyork,\nno,\n']
)
def test_word_lists_have_no_pronunciations(tmp_path, text):
    assert parse_text(tmp_path, text) == {"yes": [], "new": [], "york": [], "no": []}


def test_punctuation_and_digits_can_be_phones(tmp_path):
    lexicon = parse_text(tmp_path, 'eux\t2\noeuf\t9 f\nabout\t@ "b aU t\nat\t"{ t\nc#\ts i: S A: p\nty\t1 t\nit\tI t\n')
    assert [variants[0][:2] for variants in lexicon.values()] == [
        ("2",), ("9", "f"), ("@", '"b'), ('"{', "t"), ("s", "i:"), ("1", "t"), ("I", "t")
    ]  # fmt: skip


def test_multi_word_entry_is_not_split_into_phones(tmp_path):
    assert parse_text(tmp_path, "a\tAH\nad hoc\tAE D HH AA K\nat\tAE T\n")["ad hoc"] == [("AE", "D", "HH", "AA", "K")]


def test_nfc_equivalent_words_merge(tmp_path):
    assert parse_text(tmp_path, "café k a f e\ncafe\u0301 k a f ɛ\n") == {"café": [(*"kafe",), (*"kafɛ",)]}


@pytest.mark.parametrize(
    "lexicon", [EXPECTED, {"yes": [], "no": []}, {"1": [("1",)], "word": [("w", "3", "d")], "#": [("h",)]}]
)
def test_lexicon_round_trip(tmp_path, lexicon):
    write_lexicon(tmp_path / "lexicon.txt", lexicon)
    assert read_lexicon(tmp_path / "lexicon.txt") == lexicon


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n;;; nothing\n", "contains no words"),
        ("\\data\\\nngram 1=2\n", "language model"),
        ("b æ t\tbat\n", "phones first"),
    ],
)
def test_other_file_types_are_rejected(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        parse_text(tmp_path, text)


def test_an4_lexicon_loads(shared):
    lexicon = read_lexicon(shared / "data" / "an4" / "etc" / "an4.dic")
    assert lexicon["AND"] == [("AE", "N", "D"), ("AH", "N", "D")]
    assert sum(map(len, lexicon.values())) == 130


@pytest.mark.parametrize(
    "text",
    [
        "bat\tb\tæ\tt\nlog\tl\tɔ\tɡ\nship\tʃ ɪ\tp\n",
        "bat\tb\tæ t\nlog\tl\tɔ\tɡ\nship\tʃ\tɪ p\n",
        "bat\tb\tæ\tt\nlog\tl ɔ ɡ\nship\tʃ ɪ p\n",
        "bat b æ t\nlog\tl ɔ ɡ\nship\tʃ ɪ p\n",
        "bat\tb, æ, t\nlog\tl, ɔ, ɡ\nship\tʃ, ɪ, p\n",
        "bat\t/bæt/\nlog\t/lɔɡ/\nship\t/ʃɪp/\n",
        "bat [b æ t]\nlog [l ɔ ɡ]\nship [ʃ ɪ p]\n",
        "word,ipa\nbat,/bæt/\nlog,/lɔɡ/\nship,/ʃɪp/\n",
        "bat\tb æ t\tnoun\nlog\tl ɔ ɡ\tv\nship\tʃ ɪ p\t12\n",
    ],
)
def test_pronunciations_are_whole(tmp_path, text):
    assert parse_text(tmp_path, text) == {"bat": [(*"bæt",)], "log": [(*"lɔɡ",)], "ship": [(*"ʃɪp",)]}


@pytest.mark.parametrize(
    "entry",
    [
        "live\t/lɪv/, /lav/",
        "live /lɪv/, /lav/",
        "live,/lɪv/,/lav/",
        "live\t/lɪv, lav/",
        "live\tl ɪ v, l a v",
        "live l ɪ v; l a v",
        "live\tl ɪ v\tl a v",
    ],
)
def test_alternative_pronunciations_are_separated(tmp_path, entry):
    assert parse_text(tmp_path, entry) == {"live": [(*"lɪv",), (*"lav",)]}


@pytest.mark.parametrize(
    "text",
    [
        "San Diego\nRio de Janeiro\nOslo\n",
        "San Diego\nSão Paulo\n",
        "Plan B\nVitamin C\nZinc\n",
        "turn it on\nturn it off\nstop the music\n",
        "Нижний Новгород\nСтарый Оскол\n",
        "yes,maybe,never\n",
    ],
)
def test_phrases_keep_all_their_words(tmp_path, text):
    assert parse_text(tmp_path, text) == {word: [] for word in text.replace(",", " ").split()}


@pytest.mark.parametrize("delimiter", "\t,")
def test_most_headwords_can_be_phrases(tmp_path, delimiter):
    lexicon = parse_text(tmp_path, "ice cream|AY S K R IY M\nhot dog|HH AA T D AO G\n".replace("|", delimiter))
    assert {word: len(phones) for word, (phones,) in lexicon.items()} == {"ice cream": 6, "hot dog": 6}


@pytest.mark.parametrize("text", ["中国 zhong guo\n长江 chang jiang\n", "thin θɪn\nship ʃɪp\n", "a AH\n!SIL SIL\n"])
def test_long_phone_symbols_are_not_words(tmp_path, text):
    assert parse_text(tmp_path, text) == {word: [(*phones,)] for word, *phones in map(str.split, text.splitlines())}


@pytest.mark.parametrize(
    "text",
    [
        "bat\tb æ t\nship\tʃ ɪ\tp\nlog\tl ɔ ɡ\n",
        "bat\tb\tæ\tt\nship ʃ\tɪ\tp\nlog\tl\tɔ\tɡ\n",
        "at AE T\nice cream AY S K R IY M\nit IH T\n",
        'word,phones\nship,"ʃ ɪ\np"\n',
        "bat\t/bæt/\nship\tʃɪp\nlog\t/lɔɡ/\n",
    ],
)
def test_ambiguous_row_is_rejected_with_its_line(tmp_path, text):
    with pytest.raises(InputError, match=":2: has"):
        parse_text(tmp_path, text)


def test_stored_lexicon_can_have_any_phone_symbol(tmp_path):
    lexicon = {"word": [("ipa",)], "at": [("/æ", "t/,", "#", "0.5")]}
    write_lexicon(tmp_path / "lexicon.txt", lexicon)
    assert read_stored_lexicon(tmp_path / "lexicon.txt") == lexicon
