import json
import re

import pytest

from asr_cli import score
from asr_cli.scoring.report import write_report
from asr_cli.text.rules import VERBATIM
from tests.scoring.browser import chromium
from tests.synthetic_audio import generate_tone, write_audio

IDS = "#utterances tbody td:first-child"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    write_audio(directory / "talk.wav", generate_tone(6))
    rows = [
        {"id": "u2", "audio_filepath": "talk.wav", "duration": 1, "speaker": "ann", "text": "all is well"},
        {
            "id": "u10",
            "audio_filepath": "talk.wav",
            "offset": 1,
            "duration": 3,
            "speaker": "bob",
            "text": "the cat sat on it",
        },
        {"id": "u1", "audio_filepath": "gone.wav", "speaker": "ann", "text": "yes"},
    ]
    (directory / "ref.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (directory / "hyp.tsv").write_text("u2\tall is well\nu10\tthe hat sat on it now\nu1\t\n")
    return directory / "ref.jsonl", directory / "hyp.tsv"


@pytest.fixture
def page(request, asr, browser, files, tmp_path):
    assert asr("score", *files, "--html", tmp_path / "report.html", *getattr(request, "param", ())).exit_code == 0
    browser.open(tmp_path / "report.html")
    yield browser
    assert browser.errors() == []


def test_errors_are_highlighted_with_the_worst_utterance_first(page):
    assert page.texts(".card b")[0] == "33.33 %"
    assert page.texts(IDS) == ["u10", "u1", "u2"]
    marked = [page.texts(f"#utterances {selector}") for selector in (".S del", ".S ins", ".D", ".I")]
    assert marked == [["cat"], ["hat"], ["yes"], ["now"]]
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0


def test_headers_sort_and_the_filters_select(page):
    for key, order in (("id", ["u1", "u2", "u10"]), ("id", ["u10", "u2", "u1"]), ("rate", ["u1", "u10", "u2"])):
        page.click(f"#utterances th[data-key={key}] button")
        assert page.texts(IDS) == order
    page.click("#speakers th[data-key=rate] button")
    assert page.texts("#speakers tbody td:first-child") == ["bob", "ann"]
    page.click("#only-errors")
    assert page.texts(IDS) == ["u1", "u10"]
    page.type("#search", "Hat sat")
    assert page.texts(IDS) == ["u10"]


@pytest.mark.parametrize("page", [("--html-minutes", 1)], indirect=True)
def test_embedded_audio_plays(page):
    assert page.texts(".play") == ["▶", "▶"]
    page.click(".play")
    seconds = page.evaluate(
        "new Promise(done => player.ontimeupdate = () => player.currentTime && done(player.duration))"
    )
    assert seconds == pytest.approx(3, abs=0.2)


def test_linked_audio_plays_only_the_segment(page):
    page.click(".play")
    start, end = page.evaluate(
        "new Promise(done => player.addEventListener('pause', "
        "() => done([player.played.start(0), player.currentTime])))"
    )
    assert (start, end) == (pytest.approx(1, abs=0.05), pytest.approx(4, abs=0.5))
    assert page.texts(".play") == ["▶", "▶"]


def test_audio_is_linked_unless_embedding_is_requested(asr, tmp_path):
    write_audio(tmp_path / "my talks/#1 é.wav", generate_tone(6))
    row = {"id": "u", "audio_filepath": "my talks/#1 é.wav", "offset": 1, "duration": 3, "text": "a"}
    (tmp_path / "ref.jsonl").write_text(json.dumps(row))
    (tmp_path / "hyp.tsv").write_text("u\tb\n")

    def write_row(*options):
        result = asr("score", tmp_path / "ref.jsonl", tmp_path / "hyp.tsv", "--html", tmp_path / "out/r.html", *options)
        return read_report_rows(tmp_path / "out/r.html")[0], result.stderr

    row, _ = write_row()
    assert (row["link"], "audio" in row) == ("../my%20talks/%231%20%C3%A9.wav#t=1.000,4.000", False)
    row, stderr = write_row("--html-minutes", 1)
    assert ("link" in row, "audio" in row, "audio embedded" in stderr) == (False, True, True)
    assert not write_row("--html-minutes", 0)[0].keys() & {"link", "audio"}


def read_report_rows(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text("utf-8"))[1])["utterances"]


def test_report_escapes_markup(browser, tmp_path):
    markup = '</script><script>document.title="x"</script> <!-- --> =1+1 " {{7*7}} <img/src=x>'
    result = score({markup: f"{markup}\ta", "<b>": ""}, {markup: "a"}, rules=VERBATIM)
    write_report(tmp_path / "report.html", result, title=markup)
    browser.open(tmp_path / "report.html")
    assert browser.texts("#utterances .D") == markup.split()
    assert browser.texts("title") == browser.texts("h1") == browser.texts(IDS)[:1] == [markup]
    assert (browser.texts("img, dd b"), len(browser.texts("script")), browser.errors()) == ([], 2, [])


def test_long_list_is_paginated(browser, tmp_path):
    write_report(tmp_path / "report.html", score(["a"] * 300, ["b"] * 300))
    browser.open(tmp_path / "report.html")
    assert len(browser.texts(IDS)) == 200
    browser.click("#more")
    assert len(browser.texts(IDS)) == 300


@pytest.mark.parametrize(("seconds", "with_audio"), [(0, []), (2, ["u2"]), (3.5, ["u10"])])
def test_audio_limit_prioritizes_worst_utterances(files, tmp_path, seconds, with_audio):
    write_report(tmp_path / "report.html", score(*files), audio_minutes=seconds / 60)
    assert [row["id"] for row in read_report_rows(tmp_path / "report.html") if "audio" in row] == with_audio
