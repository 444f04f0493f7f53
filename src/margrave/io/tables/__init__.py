"""Tables in files: CSV, ARFF, Parquet and workbooks. Cells stay text; `workflows.tables` says what they mean."""

from margrave.io.tables.files import DataFile, open_data
from margrave.io.tables.options import ReadOptions
from margrave.io.tables.writing import csv_bytes

__all__ = ["DataFile", "ReadOptions", "csv_bytes", "open_data"]
