"""What a report says about a calibration's fit, its priors and its rivals."""

from functools import partial

from bayespsych.errors import ModelError
from bayespsych.fits.glossary import in_words
from bayespsych.fits.sensitivity import SENSITIVE
from bayespsych.irt.checks import flags
from bayespsych.irt.checks.results import Checks
from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.report.content import Content, Element, Figure, Section, Table, count, number, series

MOST_PANELS = 60
MOST_ROWS = 120

FIT_REFERENCES = [
    "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery rate: A practical and powerful "
    "approach to multiple testing. Journal of the Royal Statistical Society, Series B, 57(1), 289–300.",
    "Orlando, M., & Thissen, D. (2000). Likelihood-based item-fit indices for dichotomous item response "
    "theory models. Applied Psychological Measurement, 24(1), 50–64.",
    "Sinharay, S., Johnson, M. S., & Stern, H. S. (2006). Posterior predictive assessment of item response "
    "theory models. Applied Psychological Measurement, 30(4), 298–321.",
    "Snijders, T. A. B. (2001). Asymptotic null distribution of person fit statistics with estimated person "
    "parameter. Psychometrika, 66(3), 331–342.",
    "Yen, W. M. (1984). Effects of local item dependence on the fit and equating performance of the "
    "three-parameter logistic model. Applied Psychological Measurement, 8(2), 125–145.",
]
PRIOR_REFERENCE = (
    "Kallioinen, N., Paananen, T., Bürkner, P.-C., & Vehtari, A. (2024). Detecting and diagnosing prior and "
    "likelihood sensitivity with power-scaling. Statistics and Computing, 34, 57."
)


def fit_content(fit: IRTFit) -> Content:
    """The short list, and the checks behind it."""
    checks = fit.check()
    flagged = checks.flagged_items
    finding = (
        f"The checks of fit raise doubts about {len(flagged)} of {count(len(checks.items), 'item')}: "
        f"{series(flagged)}."
        if flagged
        else "The checks of fit raise no doubt about any item."
    )
    overall = bool(checks.flags["kind"].isin(["dimension", "sum scores", "people"]).any())
    finding += " The model misses something in the test as a whole." * overall
    methods = (
        "Item fit compared each response with its expectation given the person's other responses, in up to "
        f"ten bins of theta. An item was flagged at a false discovery rate of {flags.FALSE_DISCOVERIES} "
        "(Benjamini & Hochberg, 1995) if its root mean squared deviation was at least "
        f"{flags.LEAST_RMSD:.0%} of its range. Sum scores, item-rest correlations and item-pair odds ratios "
        "were compared with posterior predictive replicates (Sinharay et al., 2006) that had the same "
        "missing responses. A pair was flagged if it passed a Bonferroni bound and its odds ratio was "
        f"{flags.STRONG_RATIO:g} times the predicted one, or differed from it {flags.LEAST_RATIO:g}-fold "
        "and stood out from the other pairs. Person fit was lz* (Snijders, 2001), referred to its "
        "distribution in the replicates. Infit and outfit had each person's theta integrated out."
    )
    classical = "q3" in checks.pairs
    methods += (
        " S-X2 (Orlando & Thissen, 2000) and Q3 (Yen, 1984) were computed at the posterior medians."
        if classical
        else " A person's values of lz* on each trait's items were joined in one z."
    )
    cited = [each for each in FIT_REFERENCES if classical or not each.startswith(("Orlando", "Yen"))]
    verdict = f"The checks of the test as a whole find {'misfit' if overall else 'no misfit that matters'}."
    sections = [
        Section("How the items fit", _item_fit(fit, checks)),
        Section("Local dependence", _dependence(fit, checks), folded=not checks.pairs["flagged"].any()),
        Section("Sum scores and person fit", [verdict, *_overall(fit, checks)], folded=not overall),
    ]
    if (checks.pairs["flagged"] & (checks.pairs["ratio"] > 1)).any():
        finding += " Dependent items make reliability look higher, and standard errors lower, than they are."
    return Content("", [finding], list(checks.flags["reason"]), sections, [methods], cited)


def _item_fit(fit: IRTFit, checks: Checks) -> list[Element]:
    names = {"rmsd": "RMSD", "p_adjusted": "adjusted_p", "s_x2": "S-X2", "s_x2_df": "df", "s_x2_p": "S-X2_p"}
    table = checks.items.filter(
        ["n", "rmsd", "tilt", "p_adjusted", "infit", "outfit", "item_rest", *list(names)[2:]]
    )
    table = table.rename(columns=names).dropna(axis=1, how="all")
    classical = "The classical S-X2 is not adjusted for the number of items, and finds trivial misfit in big samples. "
    note = (
        "RMSD is the typical gap between observed and predicted scores beyond chance, as a share of the "
        "item's range. Tilt is a z, positive if the item is steeper than fitted. Infit and outfit are above 1 if "
        "responses are noisier than the model says, and stay near 1 where an item has its own slope. "
        f"{classical * ('S-X2' in table)}Highlighted items are flagged."
    )
    digits = {"RMSD": 3, "adjusted_p": 3, "S-X2": 1, "df": 0, "S-X2_p": 3}
    ranked = checks.items.sort_values(["flagged", "rmsd"], ascending=False).index[:MOST_PANELS]
    shown = [item for item in checks.items.index if item in ranked]
    caption = (
        "Points are bins of people, and 95% of them should fall in the band. Flagged items have diamonds."
    )
    if len(shown) < len(table):
        caption += f" These are the {len(shown)} items that fit worst."
    blocks: list[Element] = [
        " ".join(checks.notes),
        Table("Item fit", table, note, digits, checks.flagged_items),
        Figure("Observed and fitted curves", partial(fit.plot_item_fit, shown), caption),
    ]
    if len(table) <= MOST_ROWS:
        blocks.append(
            Figure("Item-rest correlations", fit.plot_item_rest, "By chance, up to 5% are diamonds.")
        )
    if (suspects := checks.distractors["flagged"]).any():
        options = checks.distractors[checks.distractors["item"].isin(checks.distractors["item"][suspects])]
        table = options.set_index(["item", "option"])[["keyed", "n", "share", "rest_r"]]
        note = "Rest r correlates choosing the option with the score on the other items."
        blocks.append(
            Table(
                "Options of items whose key is in doubt",
                table,
                note,
                2,
                list(table.index[options["flagged"]]),
            )
        )
    return blocks


def _dependence(fit: IRTFit, checks: Checks) -> list[Element]:
    pairs = checks.pairs
    if pairs.empty:
        return ["Too few people answered any pair of items to check their dependence."]
    shown = pairs[pairs["flagged"] | pairs.index.isin(pairs.index[:10])].head(MOST_ROWS)
    table = shown.filter(["n", "odds_ratio", "predicted", "ratio", "z", "p_adjusted", "q3"])
    note = "Flagged pairs, and the most dependent of the rest."
    note += f" Q3 averages {number(pairs['q3'].mean())} over all pairs." if "q3" in pairs else ""
    caption = "Red pairs go together more than theta explains, and blue ones less. Boxes mark flagged pairs."
    table = table.rename(columns={"p_adjusted": "adjusted_p", "q3": "Q3"})
    return [
        f"The check flags {pairs['flagged'].sum():,} of {count(len(pairs), 'pair')} of items.",
        Table("Item pairs", table, note, {"z": 1, "adjusted_p": 3}, list(shown.index[shown["flagged"]])),
        Figure("Dependence between items", fit.plot_dependence, caption),
    ]


def _overall(fit: IRTFit, checks: Checks) -> list[Element]:
    table = checks.overall.rename(columns={"lower": "predicted_lower", "upper": "predicted_upper"})
    note = (
        "The distance is the largest gap between the cumulative shares of sum scores and their prediction. "
        "The eigenvalue is that of the items' correlations. p is the chance of a value as large under the "
        "model."
    )
    return [
        Table("The test as a whole", table, note, 3),
        Figure("Observed and predicted sum scores", fit.plot_sum_scores, "The band holds 95% of replicates."),
        Figure("Person fit", fit.plot_person_fit, "A low lz* is no proof of cheating or carelessness."),
    ]


def prior_content(fit: IRTFit) -> Content:
    """Which parameters depend on the priors."""
    title = "Sensitivity to the priors"
    try:
        table = fit.prior_sensitivity()
    except ModelError as error:
        return Content(sections=[Section(title, [str(error)])])
    strongest = table["pull"].abs().idxmax()
    text = (
        f"The priors matter for {(table['prior'] >= SENSITIVE).sum()} of {count(len(table), 'parameter')}. "
        f"They move {in_words([strongest])} the most, by about "
        f"{number(abs(table.loc[strongest, 'pull']), 1)} posterior SDs."
    )
    note = (
        f"The parameters that move most when the prior is given more weight; {SENSITIVE} is worth a look. "
        "The prior includes the pooling of items, which draws an unusual item towards the others."
    )
    dominated = list(table.index[(table["prior"] >= SENSITIVE) & (table["likelihood"] < SENSITIVE)])
    attention = [f"The priors, more than the data, decide {in_words(dominated, 6)}."] * bool(dominated)
    if (table["prior"] >= SENSITIVE).mean() > 0.5:
        attention.append(text)
    figure = Figure("The parameters that the priors move most", partial(fit.plot_sensitivity, most=20), note)
    return Content(
        attention=attention,
        sections=[Section(title, [text, figure], folded=not attention)],
        methods=["The priors' influence was measured by power-scaling (Kallioinen et al., 2024)."],
        references=[PRIOR_REFERENCE],
    )
