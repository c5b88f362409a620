"""One analysis's part of a report: its construct's content, and what every fit adds to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from bayespsych.draws import MAX_RHAT, MIN_ESS
from bayespsych.errors import DataError, ModelError
from bayespsych.fits import small_groups
from bayespsych.fits.base import Fit
from bayespsych.fits.constructs import part
from bayespsych.fits.glossary import in_words
from bayespsych.report.content import Content, Element, EvidenceSource, Section, Table, count, number, series

REFERENCES = [
    "Abril-Pla, O., Andreani, V., Carroll, C., Dong, L., Fonnesbeck, C. J., Kochurov, M., Kumar, R., "
    "Lao, J., Luhmann, C. C., Martin, O. A., Osthege, M., Vieira, R., Wiecki, T., & Zinkov, R. (2023). "
    "PyMC: A modern, and comprehensive probabilistic programming framework in Python. PeerJ Computer "
    "Science, 9, e1516.",
    "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). Rank-normalization, "
    "folding, and localization: An improved R-hat for assessing convergence of MCMC. Bayesian Analysis, "
    "16(2), 667–718.",
]
WILLIAMS = (
    "Williams, M. R., & Savitsky, T. D. (2021). Uncertainty estimation for pseudo-Bayesian inference under complex "
    "sampling. International Statistical Review, 89(1), 72–107."
)
NUTS_REFERENCE = (
    "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: Adaptively setting path lengths in "
    "Hamiltonian Monte Carlo. Journal of Machine Learning Research, 15, 1593–1623."
)


@dataclass(frozen=True, eq=False)
class Analysis:
    """Content, with the checks and the record that stand behind it.

    Attributes
    ----------
    content : Content
    name : str
        Tells this analysis from the others in a report.
    failed : sequence of str
        Failed diagnostics, which the report shows above everything else.
    crosschecks, diagnostics, priors : sequence of paragraphs and tables
    provenance : mapping
        What made the numbers, as JSON values.
    """

    content: Content
    name: str = ""
    failed: Sequence[str] = ()
    crosschecks: Sequence[Element] = ()
    diagnostics: Sequence[Element] = ()
    priors: Sequence[Element] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, fit: Fit, name: str = "", *, extra: Content | None = None, people: bool = False, **options: Any
    ) -> Self:
        """Describe a fit. `options` go to its construct's ``content``, and `extra` follows what that says.

        Unless `people` is true, groups of fewer than five are withheld.
        """
        others = options.get("compare") or {}
        if not people:
            fit = fit.without_small_groups()
            if isinstance(others, Mapping) and others:
                options["compare"] = {key: other.without_small_groups() for key, other in others.items()}
        content = _content(fit, options) + (extra or Content())
        withheld = [note for note in small_groups.notes(fit) if note not in content.attention]
        crosschecks, disagreements = _crosschecks(fit)
        added, design = _additions(fit), _design(fit)
        references = [*REFERENCES, NUTS_REFERENCE] if _by_nuts(fit) else REFERENCES
        closing = Content(
            attention=[*withheld, *added, *disagreements],
            methods=[*added, *design, _sampling(fit)],
            references=[*references, *[WILLIAMS] * len(design)],
        )
        priors = Table(
            "Priors", fit.priors.reset_index(drop=True), "Parameters are named as in the software."
        )
        failed = failed_diagnostics(fit, others if isinstance(others, Mapping) else {})
        return cls(content + closing, name, failed, crosschecks, _diagnostics(fit), [priors], fit.provenance)


@dataclass(frozen=True, eq=False)
class Report:
    """Several analyses under one title.

    Attributes
    ----------
    title : str
    analyses : sequence of Analysis
    use : str
        The intended use of the scores.
    evidence : mapping
        The author's own account of the evidence under a source, such as a review of the test's content.
    provenance : mapping
        What ties the analyses together, such as a recipe.
    parts : mapping
        For an overview of several reports, each one's relative address.
    errors : mapping
        Why each missing report or step is missing.
    """

    title: str
    analyses: Sequence[Analysis]
    use: str = ""
    evidence: Mapping[EvidenceSource, str] = field(default_factory=dict)
    provenance: Mapping[str, Any] = field(default_factory=dict)
    parts: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)


def failed_diagnostics(fit: Fit, others: Mapping[str, Fit] | None = None) -> list[str]:
    """What fails in a fit, in the refits that have been made from it, and in the models set beside it."""
    refits = {f"the {name} model": other for name, other in (others or {}).items()} | fit.refits
    return [
        *fit.diagnostics().advice,
        *(
            f"In {name}: {line}"
            for name, other in refits.items()
            if other is not fit
            for line in other.diagnostics().advice
        ),
    ]


def _content(fit: Fit, options: Mapping[str, Any]) -> Content:
    describe = part(fit.construct, "report")
    try:
        content = describe(fit, **options)
    except DataError as error:
        if fit.record.people:
            raise
        summary = Section("Estimates", [Table("Summary of the posterior", fit.summary())])
        content = Content(attention=[f"Only the estimates are shown. {error}"], sections=[summary])
    return replace(content, title=content.title or fit.title)


def _additions(fit: Fit) -> list[str]:
    if not fit.record.additions:
        return []
    return [
        f"The model was extended with {series(fit.record.additions, 12)}, which the methods, the "
        "priors and the classical estimates in this report leave out."
    ]


def _design(fit: Fit) -> list[str]:
    if not (survey := fit.record.data.get("survey")):
        return []
    discount = fit.record.sampler.discount
    divided = f" and divided by the items' design effect, {number(discount)}" if discount else ""
    return [
        f"The survey's design was {survey}. Each person's log-likelihood was multiplied by their weight, scaled to "
        f"a mean of 1{divided}. The draws were then rescaled to the variance that the design gives the gradient, with "
        "the prior's curvature added (after Williams & Savitsky, 2021). The typical design effect was "
        f"{number(fit.record.sampler.design_effect or 1)}."
    ]


def _crosschecks(fit: Fit) -> tuple[list[Element], list[str]]:
    try:
        table = fit.crosscheck()
    except (DataError, ModelError) as error:
        return [f"There is no classical estimate to compare with. {error}"], []
    compared = table[table["classical"].notna()]
    apart = compared.index[~compared["agrees"].astype(bool)]
    verdict = (
        f"The posterior agrees with {len(compared) - len(apart):,} of "
        f"{count(len(compared), 'classical estimate')}, judged by its 95% interval."
    )
    note = "The classical estimates come from code that shares no estimation with the Bayesian model."
    blocks: list[Element] = [verdict, Table("Classical and posterior estimates", table, note, 3, list(apart))]
    if apart.empty:
        return blocks, []
    return blocks, [
        f"The classical estimate lies outside the posterior's interval for {in_words(apart, 6)}. The two methods part "
        "where the priors matter or their assumptions differ; see Cross-checks."
    ]


def _diagnostics(fit: Fit) -> list[Element]:
    found = fit.diagnostics()
    table = pd.DataFrame(
        [
            ("Largest R-hat", number(found.rhat, 3), f"at most {MAX_RHAT}", found.rhat <= MAX_RHAT),
            (
                "Smallest bulk ESS",
                number(found.ess_bulk, 0),
                f"at least {MIN_ESS}",
                found.ess_bulk >= MIN_ESS,
            ),
            ("Smallest tail ESS", number(found.ess_tail, 0), None, None),
            ("Divergent transitions", number(found.divergences, 0), "none", not found.divergences),
        ],
        columns=["check", "value", "needed", "met"],
    ).set_index("check")
    note = (
        f"Over {count(len(found.table), 'parameter')}. R-hat compares the chains; the effective sample size "
        "(ESS) is the number of independent draws that the chains are worth."
    )
    unmet = [check for check, met in table["met"].items() if met is False]
    verdict = "The diagnostics pass." if found.ok else "The diagnostics fail."
    return [verdict, *found.advice, Table("Sampler diagnostics", table, note, flagged=unmet)]


def _by_nuts(fit: Fit) -> bool:
    """Draws that a user brings from another sampler need not be those of NUTS."""
    return "sample_stats" in fit.idata.children and "diverging" in fit.idata["sample_stats"]


def _sampling(fit: Fit) -> str:
    sampler, software, found = fit.record.sampler, fit.record.software, fit.diagnostics()
    how = " with the No-U-Turn sampler (Hoffman & Gelman, 2014)" if _by_nuts(fit) else ""
    tuning = f" after {sampler.tuning_steps:,} warm-up iterations" if sampler.tuning_steps else ""
    tuning += f", keeping one draw in {sampler.thinning}" if (sampler.thinning or 1) > 1 else ""
    seed = f" (seed {sampler.seed})" if sampler.seed is not None else ""
    diverged = count(found.divergences, "transition") if found.divergences else "no transition"
    verdict = "" if found.ok else " The fit did not pass its diagnostics, so its estimates are provisional."
    stand_in = (
        " While sampling, a cheaper likelihood, matched to the exact one, stood in for it. Over the draws its error "
        f"had an SD of {number(sampler.stand_in_error, 3)}, which bounds the shift of any posterior mean in its SDs."
        if sampler.stand_in_error is not None
        else ""
    )
    return (
        f"The posterior was sampled{how} in bayespsych {software['bayespsych']} and PyMC {software['pymc']} "
        f"(Abril-Pla et al., 2023), in {count(sampler.chains, 'chain')} of "
        f"{count(sampler.draws, 'draw')}{tuning}{seed}.{stand_in} The largest R-hat was {number(found.rhat, 3)}, "
        f"the smallest bulk effective sample size was {number(found.ess_bulk, 0)} (Vehtari et al., 2021), "
        f"and {diverged} diverged.{verdict} Estimates are posterior medians "
        "with equal-tailed intervals. The table of priors lists every prior."
    )
