"""A calibration's pictures. Each takes ``ax=`` or ``axes=``, and returns matplotlib axes."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayespsych.irt.fit.calibration import Calibration

type Items = Sequence[str] | None


class PlotMethods(Calibration):
    """A calibration's pictures."""

    def plot_items(self, items: Items = None, **options: Any) -> Any:
        """Item curves with bands, or with ``logit=True`` their log odds.

        See `bayespsych.irt.plots.curves.item_curves`.
        """
        from bayespsych.irt.plots.curves import item_curves

        return item_curves(self.bank, items, **options)

    def plot_information(self, items: Items = None, **options: Any) -> Any:
        """Each item's information; see `bayespsych.irt.plots.curves.item_information`."""
        from bayespsych.irt.plots.curves import item_information

        return item_information(self.bank, items, **options)

    def plot_test(self, **options: Any) -> Any:
        """The test characteristic, information and SEM curves; see `bayespsych.irt.plots.curves.whole_test`."""
        from bayespsych.irt.plots.curves import whole_test

        return whole_test(self.bank, **options)

    def plot_item_map(self, **options: Any) -> Any:
        """Where each item is passed with probability ``rp``; see `bayespsych.irt.plots.curves.item_map`."""
        from bayespsych.irt.plots.curves import item_map

        return item_map(self.bank, **options)

    def plot_pattern(self, responses: Any, **options: Any) -> Any:
        """One pattern's likelihood and posterior; see `bayespsych.irt.plots.curves.pattern`."""
        from bayespsych.irt.plots.curves import pattern

        return pattern(self, responses, **options)

    def plot_proportions(self, **options: Any) -> Any:
        """Proportion correct by item; see `bayespsych.irt.plots.scores.proportions`."""
        from bayespsych.irt.plots.scores import proportions

        return proportions(self, **options)

    def plot_item_total(self, items: Items = None, **options: Any) -> Any:
        """Item score against total score; see `bayespsych.irt.plots.scores.item_total`."""
        from bayespsych.irt.plots.scores import item_total

        return item_total(self, items, **options)

    def plot_scores(self, **options: Any) -> Any:
        """The distributions of sum scores and EAPs; see `bayespsych.irt.plots.scores.distributions`."""
        from bayespsych.irt.plots.scores import distributions

        return distributions(self, **options)

    def plot_score_comparison(self, others: Mapping[str, Calibration] | None = None, **options: Any) -> Any:
        """EAPs against the sum score and other fits' EAPs.

        See `bayespsych.irt.plots.scores.score_comparison`.
        """
        from bayespsych.irt.plots.scores import score_comparison

        return score_comparison(self._beside(others), **options)

    def _beside(self, others: Mapping[str, Calibration] | None) -> dict[str, Calibration]:
        """The named fits, with this one first unless it is among them."""
        if self in (named := dict(others or {})).values():
            return named
        model = self.options["model"]
        return {model if isinstance(model, str) and model not in named else "this fit": self, **named}
