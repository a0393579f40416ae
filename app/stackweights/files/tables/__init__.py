"""Delimited text, ARFF and Parquet as columns, however they were saved."""
