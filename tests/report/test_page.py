import shutil
from pathlib import Path

import pytest

import bayespsych as bp
from bayespsych.report import Analysis, Content, Figure, Report, Section, write_report
from bayespsych.report.page import facts

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def test_a_phone_shows_the_report_with_no_error_request_or_sideways_scroll(content, labels, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    analysis = Analysis(
        content, labels[0], ["Refit."], provenance={"data": {"checksum": "f" * 64, "items": labels}}
    )
    address = write_report(analysis, tmp_path / "report.html", use=labels[0]).as_uri()

    problems, requests = [], []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 390, "height": 844})
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        page.click("summary")

        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("script").count() == 0
        assert page.locator("tbody th").all_inner_texts() == labels
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
        browser.close()
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def text_of(source, tmp_path, **options):
    return write_report(source, tmp_path / "report.html", **options).read_text("utf-8")


def test_the_parts_come_in_the_readers_order(content, tmp_path):
    analysis = Analysis(content, failed=["Refit."], crosschecks=["They agree."], diagnostics=["They fail."])
    page = text_of(analysis, tmp_path)
    parts = ["failed", "findings", "attention", "evidence", "structure", "relations", "crosschecks"]
    parts += ["diagnostics", "methods", "references", "provenance"]
    assert sorted(parts, key=lambda part: page.index(f'id="{part}"')) == parts
    assert page.count("Lord, F.") == 1
    assert 'id="failed"' not in text_of(content, tmp_path)


def test_respondents_are_named_only_when_asked(content, tmp_path):
    write_report(content, tmp_path / "report.html", export=tmp_path)
    assert not any(b"Respondent-007" in path.read_bytes() for path in tmp_path.rglob("*.*"))
    assert "Respondent-007" in text_of(content, tmp_path, people=True)


def test_sources_without_evidence_are_shown(content, tmp_path):
    assert text_of(content, tmp_path).count("No evidence in this report") == 3
    page = text_of(Report("T", [Analysis(content)], evidence={"content": "A panel met."}), tmp_path)
    assert page.count("No evidence in this report") == 2
    assert "A panel met." in page


def test_a_report_that_fails_leaves_the_earlier_one(tmp_path):
    before = text_of(Content("First"), tmp_path)
    with pytest.raises(ZeroDivisionError):
        text_of(Content("Second", sections=[Section("S", [Figure("F", lambda: 1 / 0)])]), tmp_path)
    assert (tmp_path / "report.html").read_text("utf-8") == before


def test_provenance_gives_lines_to_read_and_leaves_arrays_to_the_full_record():
    lines = facts(bp.load(Path(__file__).parents[1] / "fixtures" / "link-format1.nc").provenance)
    assert dict(lines["model"])["groups"] == "x and y"
    assert [key for key, _ in lines["setup"]] == ["reference", "identification"]
