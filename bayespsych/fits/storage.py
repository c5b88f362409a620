"""The saved fit: one netCDF file of arrays and JSON, from which no code is run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

import numpy as np
import xarray as xr

from bayespsych.data.formats import LABELLED, PARQUET
from bayespsych.data.limits import require_within
from bayespsych.data.workbooks import WORKBOOKS
from bayespsych.engine.backend.netcdf import netcdf_bytes
from bayespsych.errors import DataError
from bayespsych.files import PathLike, atomic
from bayespsych.fits.constructs import CONSTRUCTS, part
from bayespsych.fits.own_families import require_given
from bayespsych.fits.provenance import plain, read
from bayespsych.fits.small_groups import for_sharing
from bayespsych.fits.upgrades import FORMAT, upgrade
from bayespsych.version import __version__

if TYPE_CHECKING:
    from bayespsych.fits.base import Fit

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
DATA_GROUP = "bayespsych_data"
DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".gz", ".toml", *LABELLED, *PARQUET, *WORKBOOKS}
# Where pm.sample and ArviZ put people's rows, under whatever dims.
RAW_GROUPS = {
    "/observed_data",
    "/constant_data",
    "/log_likelihood",
    "/posterior_predictive",
    "/prior_predictive",
}


def save(fit: "Fit", path: PathLike, *, people: bool = True) -> Path:
    """Save the fit as one netCDF file, which `bayespsych.load` opens.

    Parameters
    ----------
    path : path
        An earlier file is replaced only once the new one is whole.
    people : bool
        False leaves out every ID, response and person-level draw, and groups and clusters of fewer than five.
    """
    target = Path(path).expanduser()
    if target.suffix.lower() in DATA_SUFFIXES or target.is_dir():
        raise DataError(
            f"{str(target)!r} is the name of a data file or a folder. Save to one such as 'fit.nc'."
        )
    fit = fit if people else for_sharing(fit)
    groups = {node.path: node.to_dataset(inherit=False) for node in fit.idata.subtree}
    provenance, data = dict(fit.provenance), fit.data
    if not people:
        provenance["people"], data = False, data.without_people()
        groups = {
            name: group.drop_dims("person", errors="ignore")
            for name, group in groups.items()
            if name not in RAW_GROUPS
        }
    groups[f"/{DATA_GROUP}"] = data.to_dataset()
    tree = xr.DataTree.from_dict({name: _storable(group) for name, group in groups.items()})
    tree.attrs |= {
        "bayespsych_format": FORMAT,
        "bayespsych_version": __version__,
        "provenance": json.dumps(provenance),
    }
    with atomic(target) as scratch:
        scratch.write_bytes(netcdf_bytes(tree))
    return target


def _storable(group: xr.Dataset) -> xr.Dataset:
    """The group with its attributes as JSON, and its numbers compressed and checksummed."""
    group = group.drop_encoding()
    group.attrs = {"attributes": json.dumps(plain(group.attrs))}
    for name in list(group.variables):
        if group[name].dtype.kind not in "biufMm":
            text = np.array(group[name].values, dtype=str)
            group[name] = group[name].variable.to_base_variable().copy(data=text)
        elif group[name].size > 1000:
            # Draws are noise in their low bits, and would take long to shrink little.
            packed = {} if group[name].dtype.kind == "f" else {"zlib": True, "complevel": 1}
            group.variables[name].encoding = {"fletcher32": True, **packed}
    return group


def load(path: PathLike, families: Any = ()) -> Any:
    """Open a saved fit. The file is read whole and closed, and PyMC is not imported.

    Parameters
    ----------
    path : path
    families : Family or list of them, optional
        Any of your own that the fit used, as they were then. The file holds no code.

    Examples
    --------
    >>> import bayespsych as bp
    >>> fit = bp.fit_irt(bp.datasets.load("lsat7"), "2pl", seed=1, progress=False)
    >>> bp.load(fit.save("fit.nc")).summary().equals(fit.summary())
    True
    """
    file = Path(path).expanduser()
    name = repr(str(file))
    if not file.is_file():
        raise DataError(f"There is no file {name}.")
    foreign = DataError(f"{name} is not a saved fit. Give a file that fit.save() or a command's --out wrote.")
    with file.open("rb") as opened:
        if opened.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
            raise foreign
    try:
        with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as tree:
            if "bayespsych_format" not in tree.attrs:
                raise foreign
            saved_format = tree.attrs["bayespsych_format"]
            provenance = json.loads(tree.attrs["provenance"]) if saved_format <= FORMAT else {}
            if provenance.get("construct") not in CONSTRUCTS:
                raise DataError(
                    f"{name} was saved by a newer bayespsych ({tree.attrs.get('bayespsych_version')}, format "
                    f"{saved_format}), and this is {__version__}. Upgrade to open it."
                )
            require_within("bytes in a saved fit", tree.nbytes, name)
            groups = {node.path: _restored(node.to_dataset(inherit=False)) for node in tree.subtree}
            upgrade(saved_format, provenance, groups)
        kind = part(provenance["construct"], "fit")
        data = get_type_hints(kind)["data"].from_dataset(groups.pop(f"/{DATA_GROUP}"))
        if "/posterior" not in groups:
            raise KeyError("it has no draws")
        values = read(kind, provenance)
    except DataError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise DataError(f"{name} is damaged or cut short ({error}). Copy it again, or refit.") from error
    require_given(provenance, families, name)
    return kind.kind_for(values["options"])(xr.DataTree.from_dict(groups), data, **values)


def _restored(group: xr.Dataset) -> xr.Dataset:
    group = group.load().drop_encoding()
    group.attrs = json.loads(group.attrs["attributes"])
    return group
