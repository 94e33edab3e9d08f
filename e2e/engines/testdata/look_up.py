"""look_up.py LIBRARY PLACE TOKEN prints the n of the rows with that token. PLACE is a directory, or for
duckdb an s3:// prefix of the endpoint whose settings are on standard input."""

import os
import sys

library, place, token = sys.argv[1:]
if library == "duckdb":
    import duckdb

    extensions = os.environ["COLCACHE_DUCKDB_EXTENSIONS"]
    db = duckdb.connect(config={"autoinstall_known_extensions": False, "extension_directory": extensions, "allow_unsigned_extensions": True})
    db.execute("LOAD httpfs")
    db.execute(next(line for line in sys.stdin if "CREATE SECRET" in line))
    found = [n for (n,) in db.execute("select n from read_parquet(?) where token = ?", [place + "/**/*.parquet", token]).fetchall()]
elif library == "polars":
    import polars as pl

    found = pl.scan_parquet(place + "/**/*.parquet").filter(pl.col("token") == token).select("n").collect()["n"].to_list()
else:
    import pyarrow.dataset as ds

    found = ds.dataset(place).to_table(columns=["n"], filter=ds.field("token") == token)["n"].to_pylist()
print(*found)
