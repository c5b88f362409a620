"""Whether ranks are uniform."""

from textwrap import fill

import pandas as pd
import xarray as xr
from scipy import stats

from validation.summaries import FIGURES

ALPHA = 0.01


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """Each factory's worst quantity, by the Cramér-von Mises test of its ranks and of their distances from 1/2."""
    table = []
    for factory, some in rows.groupby("factory", sort=False):
        # The distances show a posterior that is too narrow or too wide, which the ranks alone barely do.
        p = some.groupby("quantity")["rank"].agg(
            lambda u: min(stats.cramervonmises(x, "uniform").pvalue for x in (u, abs(2 * u - 1)))
        )
        adjusted = min(2 * len(p) * p.min(), 1.0)
        table.append(
            {
                "Factory": factory,
                "Runs": some["replication"].nunique(),
                "Quantities": len(p),
                "Least uniform": p.idxmin(),
                "p, Bonferroni": f"{adjusted:.2g}",
                "Verdict": "passes" if adjusted > ALPHA else "**fails**",
            }
        )
    return pd.DataFrame(table)


def plot(rows: pd.DataFrame) -> None:
    """ArviZ's rank ECDF of each factory's least uniform quantity."""
    import arviz as az

    worst = summary(rows).set_index("Factory")["Least uniform"]
    ranks = rows.set_index(["factory", "quantity"]).sort_index()["rank"]
    fewest = min(len(ranks[pair]) for pair in worst.items())
    chosen = {
        f"{fill(f, 28)}\n{q}": (("chain", "draw"), ranks[f, q].to_numpy()[None, :fewest])
        for f, q in worst.items()
    }
    tree = xr.DataTree.from_dict({"prior_sbc": xr.Dataset(chosen)})
    plot = az.plot_ecdf_pit(
        tree, col_wrap=6, figure_kwargs={"figsize": (18, len(chosen) / 2), "layout": "constrained"}
    )
    plot.savefig(FIGURES / "sbc-ranks.png", dpi=70)


def overview(rows: pd.DataFrame) -> dict[str, str]:
    sound, control = (summary(rows[rows["control"] == side]) for side in (False, True))
    failing = int(sound["Verdict"].ne("passes").sum())
    return {
        "Data sets": f"{sound['Runs'].sum():,}",
        "Result": f"{len(sound) - failing} models pass; the control {control['Verdict'].iloc[0].strip('*')}",
        "Off target": f"{f'**{failing}**' if failing else 0} of {len(sound)}",
    }
