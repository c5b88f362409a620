"""The plot of a short form."""

from typing import Any

import numpy as np

from bayespsych.irt.fit.short_form import ShortForm
from bayespsych.plots.style import GUIDE, band, curve, label, mark, panels, styled

MOST_ROWS = 40


@styled
def short_form(form: ShortForm, *, prob: float = 0.95, axes: Any = None) -> np.ndarray:
    """The form's information beside the whole test's, and the likeliest items' chances of being chosen."""
    table = form.table.sort_values(["chosen", "chance", "information"], ascending=False)
    table = table.head(min(2 * len(form.items), MOST_ROWS))
    left, right = axes = panels(axes, 2, size=(3.2, max(2.6, 0.16 * len(table))))
    for k, (name, bank) in enumerate({"Short form": form.bank, "All items": form.source}.items()):
        band(left, bank.thin(400).test_information(), prob=prob, label=name, **curve(k))
    for theta in form.theta or ():
        left.axvline(theta, color=GUIDE, linewidth=0.8)
    left.set(xlabel="Theta", ylabel="Information", ylim=(0, None))
    rows = np.arange(len(table))
    for k, (name, chosen) in enumerate({"Chosen": table["chosen"], "Left out": ~table["chosen"]}.items()):
        if chosen.any():
            right.plot(
                table["chance"][chosen], rows[chosen], linestyle="", markersize=4, label=name, **mark(k)
            )
    right.set_yticks(rows, [label(item, 18) for item in table.index])
    right.set(xlabel="Chance of being chosen", xlim=(-0.04, 1.04), ylim=(len(table) - 0.4, -0.6))
    for ax in axes:
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return axes
