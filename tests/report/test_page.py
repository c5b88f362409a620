import shutil
from pathlib import Path

import pandas as pd
import pytest

import bayespsych as bp
from bayespsych.report import Analysis, Content, Figure, Report, Section, Table, write_report
from bayespsych.report.content import LEADING, MINOR, Finding
from bayespsych.report.page import facts
from tests.kinds import legibility

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield (launched := driver.chromium.launch(executable_path=chromium, args=QUIET))
        launched.close()


def test_a_phone_shows_the_report_with_no_error_request_or_sideways_scroll(
    browser, content, labels, tmp_path
):
    analysis = Analysis(
        content, labels[0], ["Refit."], provenance={"data": {"checksum": "f" * 64, "items": labels}}
    )
    address = write_report(analysis, tmp_path / "report.html", use=labels[0]).as_uri()

    problems, requests = [], []
    with browser.new_context(viewport={"width": 390, "height": 844}) as phone:
        page = phone.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        for summary in page.locator("summary").all():
            summary.click()

        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.locator("script").count() == 0
        assert page.locator("tbody th").all_inner_texts() == labels
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
        assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_long_detail_is_folded_on_screen_and_open_in_print(browser, tmp_path):
    short, long = (Table(name, pd.DataFrame({name: range(n)})) for name, n in (("short", 5), ("long", 40)))
    sections = [Section("Open", [short, long]), Section("Folded", ["The gist.", "Small print."], folded=True)]
    content = Content("T", attention=["Misfit."], sections=sections, methods=["We did this."])
    analysis = Analysis(content, failed=["Refit."], diagnostics=["They fail."])
    page = browser.new_page()
    page.goto(write_report(analysis, tmp_path / "report.html").as_uri())
    always, folded = (
        {"Refit.", "They fail.", "Misfit.", "The gist.", "4"},
        {"39", "Small print.", "We did this."},
    )

    def shown():
        return set(page.locator("body").inner_text().splitlines()) & (always | folded)

    assert shown() == always
    page.emulate_media(media="print")
    assert shown() == always | folded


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


def test_eight_findings_open_a_report_of_many_analyses_and_the_rest_are_kept(tmp_path):
    parts = [Analysis(Content(findings=[f"First of {k}.", f"Second of {k}."]), f"Part {k}") for k in range(9)]
    last = Content(findings=[Finding("A detail.", MINOR), Finding("The levels.", LEADING)])
    page = text_of(Report("T", [*parts, Analysis(last, "Scale")]), tmp_path)
    assert legibility.findings(page) == [
        "Scale. The levels.",
        *(f"Part {k}. First of {k}." for k in range(7)),
    ]
    assert all(page.count(text) == 1 for part in parts for text in [*part.content.findings, *last.findings])


def test_titles_are_unique_across_analyses_and_within_a_users_own(content, tmp_path):
    parts = [Analysis(content, name, ["Refit."], ["Agreed."], ["Failed."]) for name in "AB"]
    assert not list(legibility.page_faults(text_of(Report("T", parts), tmp_path)))
    titles = legibility.titles(text_of(content + content, tmp_path))
    assert len(titles) == len(set(titles)) and "Wide (2)" in titles


@pytest.mark.parametrize(
    ("fault", "planted"),
    [
        ("code name 'loading_z'", Content(attention=["The chains disagree on loading_z."])),
        ("code name 'a[q1]'", Content(methods=["The priors move a[q1]."])),
        ("'theta' in a finding", Content(findings=["The mean of theta is 1."])),
        ("title 'items' 2 times", Content(sections=[Section("Items", [Table("Items", pd.DataFrame())])])),
    ],
)
def test_the_checks_that_every_kind_of_fit_must_pass_can_fail(fault, planted, tmp_path):
    (found,) = legibility.page_faults(text_of(planted, tmp_path))
    assert fault in found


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
    assert [key for key, _ in lines["setup"]] == ["reference", "identification", "drift intervals"]
