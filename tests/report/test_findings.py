"""What a report opens with, and what it says of a reporting scale. Cheap draws are set to known values."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bayespsych import run_recipe
from bayespsych.fits.small_groups import with_posterior
from bayespsych.irt.report.content import content as irt_content
from bayespsych.linking.report import content as link_content
from bayespsych.report import Table, write_report
from bayespsych.scale import GapStudy
from bayespsych.scale import report as gap_report
from tests.kinds import legibility
from tests.kinds.cheap_draws import cheap_draws
from tests.kinds.contract import SAMPLER
from tests.kinds.table import SCALE, irt, link

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")


@pytest.fixture(scope="module")
def fits():
    with cheap_draws():
        return {
            "two": irt("2pl", groups=2, background=True)(**SAMPLER),
            "three": irt("2pl", groups=3)(**SAMPLER),
            "link": link()(**SAMPLER),
        }


def apart(fit, gap):
    """The last group lies `gap` above the others, give or take 0.2, and every SD is 1."""
    posterior = fit.posterior
    mean = 0 * posterior["group_mean"]
    mean[..., -1] = gap + np.linspace(-0.2, 0.2, mean.sizes["draw"])
    posterior = posterior.assign(group_mean=mean, group_sd=1 + 0 * mean)
    return replace(fit, idata=with_posterior(fit.idata, posterior))


def described(fit):
    if fit.construct == "link":
        return link_content(fit, methods=False, equating=False)
    return irt_content(fit, checks=False)


def tables(content):
    return {b.title: b.frame for section in content.sections for b in section.blocks if isinstance(b, Table)}


@pytest.mark.parametrize("kind", ["two", "three", "link"])
def test_a_difference_is_a_finding_only_if_it_is_clear(fits, kind):
    first, *_, last = fits[kind].groups
    (said,) = [line for line in described(apart(fits[kind], -0.5)).findings if last in line]
    assert f"{last} is 0.50 standard deviations (95% interval 0.30 to 0.70) below {first}" in said
    unclear = described(apart(fits[kind], 0.1))
    assert not [line for line in unclear.findings if last in line]
    assert not [line for line in unclear.attention if "reverses" in line]
    assert {"south minus north", "Gaps (d)", "Trend"} & set(tables(unclear))


def test_a_report_of_an_unclear_gap_says_that_it_has_no_finding(fits, tmp_path, no_figures):
    content = gap_report.content(GapStudy.of(apart(fits["two"], 0.1), "south", "north"))
    page = write_report(content, tmp_path / "gap.html").read_text("utf-8")
    assert "no clear finding" in page and "The gap (d) is 0.10" in page


@pytest.mark.parametrize("kind", ["two", "link"])
def test_the_reported_percent_at_each_level_comes_first(fits, kind, tmp_path, no_figures):
    scale = fits[kind].scale(**SCALE)
    options = {"methods": False, "equating": False} if kind == "link" else {"checks": False}
    first = legibility.findings(scale.report(tmp_path / "r.html", **options).read_text("utf-8"))[0]
    scores = scale.scores()["scale_score"].to_numpy()
    years = np.asarray(scale.fit.data.group)
    for own in [scores[years == year] for year in scale.groups] if kind == "link" else [scores]:
        low, middle, high = np.histogram(own, [-np.inf, 220, 290, np.inf])[0] / len(own)
        assert (
            f"{low:.1%} are reported as Below Basic, {middle:.1%} as Basic and {high:.1%} as Advanced"
            in first
        )


def test_the_sem_at_each_cut_and_the_subgroups_scores_are_in_the_report(fits):
    scale = fits["two"].scale(**SCALE)
    shown, (a, b) = tables(described(scale.fit)), (scale.fit.posterior[name] for name in "ab")
    for name, cut in SCALE["cuts"].items():
        right = 1 / (1 + np.exp(-a * ((cut - scale.rule.intercept) / scale.rule.slope - b)))
        sem = scale.rule.slope / np.sqrt((a**2 * right * (1 - right)).sum("item"))
        assert shown["Conditional SEM at each cut"].loc[name, "SEM"] == pytest.approx(float(sem.median()))
    data, scores = scale.fit.data, scale.scores()["scale_score"]
    for column in (data.group, data.background["language"]):
        means = shown["Scale scores by subgroup"].loc[column.name, "mean"]
        assert means.to_dict() == pytest.approx(scores.groupby(column.to_numpy()).mean().to_dict())


@pytest.mark.parametrize("kind", ["two", "link"])
def test_a_report_with_every_section_stays_readable(fits, kind, tmp_path, no_figures):
    fit = apart(fits[kind], 0.5).scale(**SCALE).fit
    uses = {"short_form": 3, "norms": True, "reliable_change": fit.reliable_change(fit.data, fit.data)}
    with cheap_draws():
        options = {"methods": False} if kind == "link" else {"dif": True, "compare": {"other": fits[kind]}}
        page = fit.report(tmp_path / "r.html", **uses, **options).read_text("utf-8")
    assert {"A short form", "Norms", "Reliable change"} <= set(legibility.titles(page))
    assert not list(legibility.page_faults(page))
    assert "are reported as" in legibility.findings(page)[0]


def test_a_technical_report_of_three_fits_is_readable_and_opens_with_the_levels(tmp_path, no_figures):
    recipe = Path(__file__).parents[2] / "models" / "technical-report.toml"
    shutil.copytree(recipe.parent / "data", tmp_path / "data")
    (tmp_path / "r.toml").write_text("draws = 15\nchains = 2\n" + recipe.read_text("utf-8"))
    with cheap_draws():
        run = run_recipe(tmp_path / "r.toml", tmp_path / "out", progress=False)
    page = run.report.read_text("utf-8")
    assert not run.errors and not list(legibility.page_faults(page))
    assert sum(map(len, run.findings.values())) > len(opening := legibility.findings(page)) == 8
    assert "Calibration of the anchors: Differential item functioning" in legibility.titles(page)
    assert opening[0].startswith("Trend. Of 1,000 people in 2012, ")
