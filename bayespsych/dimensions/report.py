"""What a report says about dimensionality."""

from bayespsych.dimensions.exploration import SALIENT, SHUFFLES, Dimensionality
from bayespsych.fits.bounds import MOST_CATEGORIES
from bayespsych.report import Analysis
from bayespsych.report.content import Content, Element, Figure, Section, Table, count, series

REFERENCES = [
    "Horn, J. L. (1965). A rationale and test for the number of factors in factor analysis. Psychometrika, "
    "30(2), 179–185.",
    "Olsson, U. (1979). Maximum likelihood estimation of the polychoric correlation coefficient. "
    "Psychometrika, 44(4), 443–460.",
]


def analysis(found: Dimensionality) -> Analysis:
    """The report of a look at dimensionality."""
    rotated = found.loadings.shape[1]
    together = [f"{name} has {series(items)}" for name, items in (found.traits or {}).items()]
    findings = [found.verdict, *[f"Items that go together: {'; '.join(together)}."] * bool(together)]
    number: list[Element] = [
        "This is a first look. Traits that correlate highly can pass for one, and a model chosen here fits these "
        "same people better than it would fit others.",
        Figure("Eigenvalues against chance", found.plot_scree),
        Table("Eigenvalues", found.summary().head(found.factors + 3)),
    ]
    note = f"An item's factor is that of its largest loading, if that is {SALIENT} or more in size."
    items: list[Element] = [
        Figure("Loadings by factor", found.plot_loadings),
        Table("Rotated loadings", found.item_table(), note),
        *[Table("Correlations of the factors", found.correlations)] * (rotated > 1),
    ]
    method = (
        f"We correlated {count(len(found.loadings), 'item')} among {count(found.people, 'person', 'people')}, pair "
        f"by pair. Items with up to {MOST_CATEGORIES} scores were taken as cuts of normal variables, with polychoric "
        "(Olsson, 1979) or polyserial correlations. Parallel analysis (Horn, 1965) set the eigenvalues against the "
        f"95th percentiles of {SHUFFLES} shuffles of each item's answers. We extracted {count(rotated, 'factor')} "
        f"by iterated principal axes{', with a direct oblimin rotation' * (rotated > 1)}."
    )
    sections = [Section("How many factors", number), Section("Which items go together", items)]
    content = Content(found.title, findings, found.notes(), sections, [method], REFERENCES)
    return Analysis(content, provenance=found.provenance)
