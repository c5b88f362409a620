"""One analysis over many data sets or simulation conditions, on dask.distributed."""

from bayespsych.batch.mapping import map_fits
from bayespsych.batch.results import Results
from bayespsych.keywords import check_exports

__all__ = ["Results", "map_fits"]

check_exports(__name__)
