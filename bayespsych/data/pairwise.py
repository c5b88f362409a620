"""Covariances and correlations of scores with gaps."""

import numpy as np


def pairwise(scores: np.ndarray, weights: np.ndarray, standardized: bool) -> np.ndarray:
    """Weighted covariances or correlations, each among those who answered both items."""
    seen, x = (~np.isnan(scores)).astype(float), np.nan_to_num(scores - np.nanmean(scores, axis=0))
    people, total, weighted = seen.T @ seen, (seen.T * weights) @ seen, x.T * weights
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = weighted @ seen / total
        covariance = np.where(people > 1, weighted @ x / total - mean * mean.T, np.nan)
        if not standardized:
            return covariance * people / (people - 1)
        variance = (weighted * x.T) @ seen / total - mean**2
        variance[variance <= 1e-12 * mean**2] = np.nan
        return covariance / np.sqrt(variance * variance.T)
