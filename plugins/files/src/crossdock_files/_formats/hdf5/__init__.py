"""HDF5 and NetCDF-4, through h5py."""
