"""Correlation matrices and their pairs. Nothing here imports PyMC, so fits use it too."""

from typing import Any

import numpy as np
import xarray as xr


def cholesky(xp: Any, correlation: Any, size: int) -> Any:
    """The upper factor U of matrices ``U' U``, in steps that the tape takes. `xp` is NumPy or PyTensor."""
    rows = []
    for k in range(size):
        row = correlation[..., k, :] / xp.sqrt(correlation[..., k, k, None] + 1e-14)
        correlation = correlation - row[..., :, None] * row[..., None, :]
        rows.append(row[..., None, :])
    return xp.concatenate(rows, axis=-2)


def by_pair(matrix: xr.DataArray, dim: str = "trait", joint: str = ", ") -> xr.DataArray:
    """The entries above the diagonal of a matrix by `dim` and ``other_`` `dim`, along ``pair``."""
    dims, names = [dim, f"other_{dim}"], matrix.get_index(dim)
    places = np.triu_indices(len(names), 1)
    found = matrix.drop_vars(dims).isel(
        {d: xr.Variable("pair", k) for d, k in zip(dims, places, strict=True)}
    )
    return found.assign_coords(pair=[f"{names[j]}{joint}{names[k]}" for j, k in zip(*places, strict=True)])
