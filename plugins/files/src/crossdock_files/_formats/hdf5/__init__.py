"""HDF5 and NetCDF-4, through h5py."""

from crossdock_files._formats.hdf5.reader import open_hdf5
from crossdock_files._formats.hdf5.writer import write_hdf5

__all__ = ["open_hdf5", "write_hdf5"]
