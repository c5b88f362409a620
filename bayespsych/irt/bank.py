"""Item parameters, with or without draws: all that scoring needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bayespsych.data import Coding, Responses, Source, require_responses
from bayespsych.data.table import matching, several
from bayespsych.data.weighting import of_survey
from bayespsych.errors import DataError, ModelError, listing, require_known, warn
from bayespsych.files import PathLike, write_csv
from bayespsych.irt import bank_table, scoring
from bayespsych.irt.bank_curves import ItemCurves
from bayespsych.irt.construction import from_values, parameter_set
from bayespsych.irt.encoding import MISSING, encode, require_items
from bayespsych.irt.layout import Layout
from bayespsych.irt.population import Number, Population, normalised
from bayespsych.irt.posteriors import chosen_draws, representative
from bayespsych.irt.reporting import conversion
from bayespsych.irt.reporting.rule import Scale
from bayespsych.methods import remembered


@dataclass(frozen=True, init=False, repr=False, eq=False)
class ItemBank(ItemCurves):
    """Calibrated items and the population that they were calibrated in.

    Parameters
    ----------
    a : float, list or mapping
        Slopes. Each parameter is one value for all items, a list in order, or a mapping by item.
    b : list or mapping
        Difficulties. An item with more than two categories has a list of thresholds.
    c : float, list or mapping, optional
        Lower asymptotes.
    items : list of str, optional
        The names that responses are matched by; ``item1``, ``item2`` and so on by default.
    D : float
        The constant in ``logistic(D a (theta - b))``, usually 1 or 1.7. It has no default.
        The bank holds ``D a`` as its slopes.
    d : list or mapping, optional
        In place of `b` and `D`, intercepts as mirt has them: ``-a b``, which a partial-credit item sums
        over its steps.
    model : str, list or mapping, optional
        Each item's family. Needed for items with more than two categories: "graded" or "gpcm".
    points : list or mapping, optional
        The categories' values in the data, such as ``[1, 2, 3, 4, 5]``. By default they count from 0.
    mean, sd : float
        The population, which is the prior of EAP and MAP scores. ``sd=None`` says that it is unknown.
    shape : list of float, optional
        The four coefficients of a learned shape, as in ``fit.posterior["shape"]``. Without them it is normal.
    coding : Coding, optional
        The key, reversals and codes that new data take.
    labels : mapping, optional
        Item stems.
    unscored : names or patterns, optional
        Field-test items, which count in no score, table or equating.
    scale : Scale, optional
        The reporting scale, which `score` applies and a link onto this bank takes over.

    Attributes
    ----------
    layout : Layout
        Each item's family and points.
    parameters : Dataset
        ``a`` by item, ``intercept`` by step, and the families' extras such as ``c``. D is 1.
    population : Population
    mean, sd : float or DataArray
    coding : Coding or None
    labels : mapping
    unscored : tuple of str
    scale : Scale or None
    resting : ItemBank or None
        Items of earlier years that were not on this year's form. A link and `score` use those that data name.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bank = bp.ItemBank(a=[1, 2], b=[0, 1], D=1)
    >>> float(bank.expected_score(1.0).sel(item="item2").squeeze())
    0.5
    """

    scale: Scale | None = None
    resting: "ItemBank | None" = None

    def __init__(
        self,
        a: Any = 1.0,
        b: Any = None,
        c: Any = None,
        items: Sequence[str] | None = None,
        *,
        D: float | None = None,
        d: Any = None,
        model: Any = None,
        points: Any = None,
        mean: float = 0.0,
        sd: float | None = 1.0,
        shape: Sequence[float] | None = None,
        coding: Coding | None = None,
        labels: Mapping[str, str] | None = None,
        unscored: Any = (),
        scale: Scale | None = None,
        **extras: Any,
    ) -> None:
        layout, parameters = from_values(
            a=a, b=b, intercept=d, D=D, items=items, model=model, points=points, extras={"c": c, **extras}
        )
        population = Population.of(mean, 1.0 if sd is None else sd, shape)
        super().__init__(layout, parameters, population, coding, labels or {}, sd is not None)
        vars(self).update(unscored=tuple(matching(unscored, self.items, "item in unscored=")), scale=scale)

    @classmethod
    def from_parameters(
        cls,
        *parts: Any,
        unscored: Any = (),
        scale: Scale | None = None,
        resting: "ItemBank | None" = None,
        **more: Any,
    ) -> Self:
        """A bank from a layout, a Dataset of ``a``, ``intercept`` and any extras with D = 1, and a population."""
        bank, names = super().from_parameters(*parts, **more), several(unscored)
        unscored = tuple(item for item in bank.items if item in names)
        vars(bank).update(unscored=unscored, scale=scale, resting=resting)
        return bank

    def select(self, items: Sequence[str]) -> Self:
        """The bank of some items, in the order given, and none ``resting``."""
        bank = super().select(items)
        return bank.replace(resting=None) if self.resting else bank

    @property
    def pool(self) -> Self:
        """The bank with its ``resting`` items after its own, as if all were on one form."""
        if (rest := self.resting) is None:
            return self
        own, other = self.layout, rest.layout
        layout = Layout(own.items + other.items, own.families + other.families, own.points + other.points)

        def values(part: ItemBank, name: str, dim: str) -> np.ndarray:
            found = part.arrays[name] if name in part.parameters else layout.extras[name].neutral
            return np.broadcast_to(found, (*self.a.shape[:-1], part.parameters.sizes[dim]))

        arrays = {
            name: np.concatenate([values(part, name, dim) for part in (self, rest)], axis=-1)
            for name, dim in layout.parameter_dims.items()
        }
        return self.replace(
            layout=layout,
            parameters=parameter_set(layout, arrays, self.draw_dims),
            coding=self.coding
            and (rest.coding or Coding()).select(rest.items) | self.coding.select(self.items),
            labels={**rest.labels, **self.labels},
            unscored=self.unscored + rest.unscored,
            resting=None,
        )

    def rescaled(self, slope: Number, intercept: Number) -> Self:
        """The same bank on the scale ``slope * theta + intercept``. Draws of those leave no scale or resting items."""
        bank, fixed = super().rescaled(slope, intercept), not (np.ndim(slope) or np.ndim(intercept))
        moved = {
            name: part.rescaled(float(slope), float(intercept)) if fixed else None
            for name in ("scale", "resting")
            if (part := getattr(self, name))
        }
        return bank.replace(**moved) if moved else bank

    @classmethod
    def read(
        cls,
        source: Source,
        *,
        D: float | None = None,
        model: Any = None,
        mean: float | None = None,
        sd: float | None = None,
        points: Any = None,
        **layout: Any,
    ) -> Self:
        """Read a table with a row for each item.

        The a-b form has the columns ``item``, ``a``, ``b`` (or ``b1``, ``b2``, ...) and perhaps ``c``. mirt's
        slope-intercept form has ``a1``, ``d`` (or ``d1``, ``d2``, ...) and perhaps ``g``.

        Parameters
        ----------
        source : path or DataFrame
        D, model, mean, sd, points
            As in `ItemBank`, where the table does not state them. The a-b form needs D from one or the other.
            A table whose slopes are all 1 is a Rasch model's, and has no prior for scores without `sd`.
        **layout
            ``sheet``, ``header``, ``sep``, ``decimal`` and ``encoding``; see `bayespsych.data.open_table`.

        Examples
        --------
        >>> import pandas as pd
        >>> ItemBank.read(pd.DataFrame({"item": ["q1"], "a": [1.0], "b": [0.5]}), D=1.7).a.values
        array([1.7])
        """
        stated = {"D": D, "model": model, "mean": mean, "sd": sd, "points": points}
        found = bank_table.arguments(source, stated, layout)
        resting, bank = found.pop("resting"), cls(**found)
        if not resting:
            return bank
        form = bank.select([item for item in bank.items if item not in resting])
        return form.replace(resting=bank.select(resting).replace(scale=None))

    def to_frame(self, form: str = "a-b", *, D: float = 1.0) -> pd.DataFrame:
        """The point bank as a table by item, in the "a-b" form with the given D or as "slope-intercept"."""
        return bank_table.frame(self.point().pool, form, D, self.resting.items if self.resting else ())

    def write(self, path: PathLike, form: str = "a-b", *, D: float = 1.0) -> Path:
        """Write `to_frame` as a CSV file, which states its D and holds all that scoring needs."""
        write_csv(self.to_frame(form, D=D), path)
        return Path(path)

    def __repr__(self) -> str:
        table = self.to_frame().head(len(self.items)).drop(columns=bank_table.SETTINGS, errors="ignore")
        draws = f"medians of {self.a.size // len(self.items):,} draws, " if self.draw_dims else ""
        spread = f"SD {np.median(self.sd):.3g}" if self.sd_stated else "no stated SD"
        population = f"mean {np.median(self.mean):.3g} and {spread}" + ", not normal" * (
            not self.population.normal
        )
        rows = table.to_string(float_format="{:.3f}".format, na_rep="", max_rows=60, max_colwidth=40)
        title = f"Bank of {len(self.items):,} items ({draws}D = 1), for a population with {population}"
        notes = [f"Unscored: {listing(self.unscored)}."] * bool(self.unscored)
        notes += [f"Resting, from earlier years: {listing(self.resting.items)}."] if self.resting else []
        return "\n".join([title, rows, *notes, *[str(self.scale)] * bool(self.scale)])

    def encode(self, data: Responses) -> np.ndarray:
        """Category numbers ``(person, item)`` of data under the bank's coding, with -1 where missing."""
        require_responses(data)
        if self.resting and (old := [item for item in data.items if item in self.resting.items]):
            raise DataError(f"{listing(old)} were not on this year's form. Score them with fit.bank.score.")
        require_items(data, self.layout)
        if self.coding is None:
            return encode(data, self.layout)
        own, held = data.coding, self.coding
        # A reversal's range may differ without notice, since new data only infer theirs.
        differ = [item for item in own.reverse if item not in held.reverse]
        differ += [item for item, key in own.key.items() if set(key) != set(held.key.get(item, ()))]
        differ += [item for item, cuts in own.cuts.items() if cuts != held.cuts.get(item)]
        codes = encode(data.recoded(held), self.layout)
        if differ:
            warn(
                f"These data have their own key, reversal or cut for {listing(differ)}, but took the bank's. "
                "To keep theirs, score with bank.replace(coding=None)."
            )
        return codes

    def scored_codes(self, data: Responses) -> tuple[np.ndarray, int]:
        """`encode` for the `scored` items, and how many of them the data have a column for."""
        require_responses(data)
        data = data.scored()
        counted = self.is_scored
        offered = counted & np.isin(self.items, [*data.items, *data.empty])
        return np.ascontiguousarray(self.encode(data)[:, counted]), int(offered.sum())

    def score(
        self, data: Responses, method: str | None = None, *, prob: float = 0.95, draws: int | None = None
    ) -> pd.DataFrame:
        """Score people. Items are matched by name, and take the bank's key and reversals.

        A bank with a reporting ``scale`` scores as ``fit.scale().scores`` does.

        Parameters
        ----------
        data : Responses
        method : {"eap", "map", "ml", "wle", "tcc", "sum-eap"}
            By default "eap", or the scale's own. "eap" and "sum-eap" integrate over the bank's draws. The
            others use its point value.
        prob : float
            The probability inside the interval.
        draws : int, optional
            How many item draws to integrate over. By default, enough to make their Monte Carlo error
            negligible beside a score's SD.

        Returns
        -------
        DataFrame
            By person: ``theta``, ``sd``, ``lower``, ``upper``, the number of items ``answered``, and the
            ``reason`` why a score is NaN.

        Examples
        --------
        >>> import bayespsych as bp
        >>> data = bp.simulate.irt(3, 5, seed=1)
        >>> data.bank.score(data, "wle").shape
        (3, 6)
        """
        require_responses(data)
        if self.resting and set(data.items) & set(self.resting.items):
            return self.pool.score(data, method, prob=prob, draws=draws)
        codes, offered = self.scored_codes(data)
        if self.scale is None:
            table = self.scored.score_codes(codes, method or "eap", prob=prob, draws=draws)
        else:
            bank = conversion.scoring_bank(self, self.scale)
            table = conversion.people_on_scale(bank, self.scale, codes, offered, method, prob, draws)
        return of_survey(table.set_axis(data.people.rename("person")), data)

    def score_codes(
        self, codes: np.ndarray, method: str = "eap", *, prob: float = 0.95, draws: int | None = None
    ) -> pd.DataFrame:
        """Scores on theta for an int8 array ``(person, item)`` of category numbers, with -1 where missing."""
        if self.unscored:
            counted = np.ascontiguousarray(codes[:, self.is_scored])
            return self.scored.score_codes(counted, method, prob=prob, draws=draws)
        method = scoring.method_named(method)
        bank = self.representative(draws) if method.endswith("eap") else self.point()
        return scoring.score_codes(bank, codes, method, prob)

    def representative(self, draws: int | None = None) -> Self:
        """The bank with a few draws along ``draw``, which score people as all of them would."""
        return _representative(self, draws) if self.draw_dims else self

    def score_table(self, *, prob: float = 0.95, draws: int | None = None) -> pd.DataFrame:
        """The EAP of each sum score on the whole test.

        Returns
        -------
        DataFrame
            By ``sum_score``, in the data's own values: ``theta``, ``sd``, ``lower``, ``upper``, and the
            ``proportion`` of the population expected to get that score.
        """
        return _score_table(self, prob, draws).copy()

    def eap_table(self, pattern: Any, theta: Any = None, prior: Any = None) -> pd.DataFrame:
        """Bayes's rule for one response pattern, node by node, on the point bank.

        Parameters
        ----------
        pattern : list, mapping or Responses
            Item scores in the bank's order, None where missing, or by item name. Or one person's responses,
            which a nominal item needs to tell its wrong options apart.
        theta : list, optional
            The nodes; by default a grid that is fine enough for the test.
        prior : list, optional
            A weight for each node, rescaled to sum to one; by default the population's density.

        Returns
        -------
        DataFrame
            By ``theta``: ``prior``, ``likelihood``, ``joint`` and ``posterior``. Its ``attrs`` hold the
            pattern's ``marginal`` probability, and its ``eap`` and ``sd``.

        Examples
        --------
        >>> import bayespsych as bp
        >>> table = bp.ItemBank(a=1, b=[0], D=1).eap_table([1], theta=[-1, 1], prior=[1, 1])
        >>> table["posterior"].round(3).tolist()
        [0.269, 0.731]
        """
        bank = self.point()
        nodes = bank.grid(reach=9.0) if theta is None else np.atleast_1d(np.asarray(theta, dtype=float))
        weights = bank.prior.weights(nodes) if prior is None else np.array(prior, float)
        if weights.shape != nodes.shape or not (
            np.isfinite(weights + nodes).all() and weights.min() >= 0 < weights.sum()
        ):
            raise ModelError(
                f"prior needs a weight for each of the {len(nodes)} values of theta, none negative."
            )
        weights = weights / weights.sum()
        codes = np.where(self.is_scored, self._pattern_codes(pattern), MISSING)
        logs = bank.log_likelihood(codes, nodes)[0]
        with np.errstate(divide="ignore"):
            posterior = normalised(logs + np.log(weights))
        columns = {"prior": weights, "likelihood": np.exp(logs), "joint": weights * np.exp(logs)}
        table = pd.DataFrame(columns | {"posterior": posterior}, pd.Index(nodes, name="theta"))
        eap = float(posterior @ nodes)
        sd = float(np.sqrt(posterior @ (nodes - eap) ** 2))
        table.attrs = {"marginal": float(table["joint"].sum()), "eap": eap, "sd": sd}
        return table

    def _pattern_codes(self, pattern: Any) -> np.ndarray:
        if isinstance(pattern, Responses):
            if len(pattern.people) != 1:
                raise DataError(
                    f"A pattern is one person's, not {len(pattern.people):,}. Use select(people=)."
                )
            return self.encode(pattern)
        if isinstance(pattern, Mapping | pd.Series):
            for item in dict(pattern):
                require_known(item, self.items, "item", DataError)
            pattern = [pattern.get(item) for item in self.items]
        values = np.array(list(pattern), dtype=float)
        if len(values) != len(self.items):
            raise DataError(f"The pattern has {len(values)} responses, and the bank {len(self.items)} items.")
        for item, value, points in zip(self.items, values, self.layout.points, strict=True):
            if not np.isnan(value) and points.count(value) != 1:
                hint = " Give one person's Responses, which hold the options chosen." * (value in points)
                raise DataError(
                    f"The score {value:g} is not one category of item {item!r}, which has {points}.{hint}"
                )
        pairs = zip(values, self.layout.points, strict=True)
        return np.array([[MISSING if np.isnan(x) else points.index(x) for x, points in pairs]], dtype=np.int8)


@remembered
def _representative[T: ItemBank](bank: T, draws: int | None) -> T:
    return representative(bank, chosen_draws(bank, draws))


@remembered
def _score_table(bank: ItemBank, prob: float, draws: int | None) -> pd.DataFrame:
    scored = bank.scored
    scorer = conversion.scoring_bank(scored, bank.scale) if bank.scale else scored
    table = scoring.score_table(scorer.representative(draws), prob)
    if bank.scale and bank.scale.prior:
        table["theta"] = scoring.score_table(scorer.point(), prob)["theta"]
    return table.assign(proportion=scoring.sum_score_shares(scored.representative(draws)))
