import pytest

from asr_cli.errors import InputError
from asr_cli.lm.tokens import read_sentences


def read_words(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    return [words for sentence in read_sentences(tmp_path / name) if (words := sentence.split())]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "id\ttext\nx\tgo left\ny\tstop\nz\tgo on\n"),
        ("a.txt", "\ufeffSentence\tID\r\ngo left\tx\r\n\r\nstop\ty\r\ngo on\tz\r\n"),
        ("a.csv", 'Prompts;;\n\nid;text;note\n1;"go\nleft";a b\n2;stop;\n3;go on;c\n'),
        ("a.csv", 'text\n"go left"\nstop\ngo on\n'),
        ("a.csv", "u1,go left\nu2,stop\nu3,go on\n"),
        ("a.txt", "1\tgo left\n2\tstop\n3\tgo on\n"),
        ("a.txt", "ann\t0.5\tgo left\nbob\t1.5\tstop\nann\t2.5\tgo on\n"),
        ("a.txt", "u1|Go left.|go left\nu2|Stop.|stop\nu3|Go on.|go on\n"),
        ("text", "spk1-001 go left\nspk1-002 stop\nspk1-003\nspk2-001 go on\n"),
        ("a.txt", "1. go left\n2. stop\n3. go on\n"),
        ("a.tsv", "Prompts of May\n\nu1\tgo left\nu2\tstop\nu3\tgo on\n"),
        ("a.csv", "clave;frase\nu1;go left\nu2;stop\nu3;go on\n"),
        ("a.csv", "```csv\nid,text\nx,go left\ny,stop\nz,go on\n```\n"),
        ("a.trn", "go left (u1)\nstop (u2)\ngo on (u3)\n"),
    ],
)
def test_ids_and_other_columns_are_not_words(tmp_path, name, content):
    assert read_words(tmp_path, name, content) == [["go", "left"], ["stop"], ["go", "on"]]


@pytest.mark.parametrize(
    "content",
    [
        "text\nsentence\n",
        "12 eggs\n3 pears\n7 figs\n",
        "1 2 3\n4 5 6\n7 8 9\n",
        "ni3 hao3\nzai4 jian4\nxie4 xie5\n",
        "b52 took off\nit landed\n",
        "well, yes\nno, thanks\n",
        "\tindented text\n\tmore\tof it\n",
    ],
)
def test_plain_text_keeps_every_word(tmp_path, content):
    assert read_words(tmp_path, "a.txt", content) == [line.split() for line in content.splitlines()]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("go left\tgeh links\ngo on\tgeh weiter\n", "has 2 columns"),
        ("text,id\ngo,u1\nwell, go,u2\n", ":3: has more than 2 cells"),
        ("text\tsplit\ngo\ttrain\nstop\ttest\n", ":3: mixes the splits test and train"),
        ("1\n00:00:00,000 --> 00:00:01,000\ngo\n", "subtitle"),
        ("call A 0.10 0.30 go\n", "CTM"),
        ('[\n  {\n    "text": "go"', "JSON"),
    ],
)
def test_ambiguous_tables_and_other_formats_are_rejected(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_words(tmp_path, "a.txt", content)
