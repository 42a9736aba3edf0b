"""Doing a study's runs, on local processes or a Dask cluster."""
