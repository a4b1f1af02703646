"""Low-level access to the files that datasets are made of: bags, Zarr stores, Parquet indexes and videos."""
