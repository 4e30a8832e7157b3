"""Reading Parquet files. Importing a module of this package loads pyarrow."""
