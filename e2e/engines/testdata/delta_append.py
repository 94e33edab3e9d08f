"""Appends one row at a time to a Delta table, or with no rows to append, prints the table's rows and version."""
import json
import os
import sys

import pyarrow
from deltalake import CommitProperties, DeltaTable, write_deltalake

path, first, end = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
for n in range(first, end):
    write_deltalake(path, pyarrow.table({"n": [n]}), mode="append", commit_properties=CommitProperties(max_commit_retries=100))
if first == end:
    table = DeltaTable(path)
    print(json.dumps({"rows": sorted(table.to_pyarrow_table()["n"].to_pylist()), "version": table.version()}), flush=True)
    os._exit(0)  # pyarrow's threads can abort an ordinary exit
