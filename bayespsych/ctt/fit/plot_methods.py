"""The plots of a reliability fit."""

from typing import Any

from bayespsych.fits.base import Fit


class PlotMethods(Fit):
    """Each method passes its options to the function of `bayespsych.ctt.plots` that it names."""

    def plot_reliability(self, **options: Any) -> Any:
        """The posteriors of alpha and omega; see `reliability`."""
        from bayespsych.ctt.plots import reliability

        return reliability(self, **options)

    def plot_items(self, **options: Any) -> Any:
        """Loadings, item-rest correlations and alpha without each item; see `item_statistics`."""
        from bayespsych.ctt.plots import item_statistics

        return item_statistics(self, **options)

    def plot_histograms(self, **options: Any) -> Any:
        """A histogram of each item's scores; see `histograms`."""
        from bayespsych.ctt.plots import histograms

        return histograms(self._people("a histogram"), **options)

    def plot_length(self, **options: Any) -> Any:
        """Reliability against the number of items; see `length`."""
        from bayespsych.ctt.plots import length

        return length(self, **options)

    def plot_true_scores(self, **options: Any) -> Any:
        """True scores against observed totals; see `true_scores`."""
        from bayespsych.ctt.plots import true_scores

        return true_scores(self, **options)

    def plot_groups(self, **options: Any) -> Any:
        """Alpha and the SEM in each group; see `groups`."""
        from bayespsych.ctt.plots import groups

        return groups(self, **options)
