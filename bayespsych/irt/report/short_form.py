"""What a report says about a short form."""

from bayespsych.irt.fit.calibration import IRTFit
from bayespsych.irt.fit.short_form import ShortForm
from bayespsych.report.content import (
    Content,
    Element,
    Figure,
    Section,
    Table,
    count,
    estimate,
    number,
    series,
)


def content(fit: IRTFit, short_form: int | ShortForm | None) -> Content:
    """A form from ``fit.short_form``, or the one of that many items."""
    if short_form is None:
        return Content()
    form = short_form if isinstance(short_form, ShortForm) else fit.short_form(short_form)
    where = "over the population" if form.theta is None else f"at theta = {series(map(number, form.theta))}"
    note = (
        f"Information is the mean {where}. The chance is that of being chosen if the items' true values were "
        "known, so an item near one half could give way to another at little cost."
    )
    table = form.table.sort_values(["chosen", "information"], ascending=False)
    finding = f"A short form of {count(len(form.items), 'item')} has a reliability of {estimate(form.reliability, 3)}."
    blocks: list[Element] = [
        f"{finding} It has {series(form.items, 60)}.",
        Figure("The short form's information and items", form.plot, "Bands are 95% intervals."),
        Table("Items for the short form", table, note, 2),
    ]
    methods = (
        f"The short form has the most expected information {where} that its constraints allow, by integer "
        "programming on half of the posterior draws. The other half gave its reliability, as the squared "
        "correlation of its EAPs with theta in simulated people."
    )
    return Content("", [finding], [], [Section("A short form", blocks, "structure")], [methods])
