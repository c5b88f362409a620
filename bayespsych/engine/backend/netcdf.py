"""A tree of arrays as the bytes of a netCDF file."""

import io

import h5netcdf
import xarray as xr


def netcdf_bytes(tree: xr.DataTree) -> memoryview:
    # HDF5 does not recover from a failed write, so a full disk is left for Python's own write to meet.
    content = io.BytesIO()
    # `tree.to_netcdf` writes the same, but first imports Dask, which takes as long as a small fit's sampling.
    with h5netcdf.File(content, "w") as file:
        for node in tree.subtree:
            store = xr.backends.H5NetCDFStore(file, group=node.path, mode="w", lock=False)
            node.to_dataset(inherit=False).dump_to_store(store)
    return content.getbuffer()
