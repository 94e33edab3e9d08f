"""Writes a Delta table with deltalake, one commit for each line of input.

usage: delta_writer.py TABLE EXPECTED

After each commit it writes the rows that deltalake reads back to the Parquet
file EXPECTED, and prints the version. It ends when it has no more commits.
"""

import datetime
import decimal
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

path, expected = sys.argv[1:]

SCHEMA = pa.schema([
    ("id", pa.int64()), ("shop", pa.string()), ("day", pa.date32()), ("small", pa.int8()),
    ("price", pa.decimal128(12, 2)), ("ratio", pa.float32()), ("raw", pa.binary()),
    ("seen", pa.timestamp("us", "UTC")), ("local", pa.timestamp("us")),
    ("box", pa.struct([("kg", pa.float64()), ("tags", pa.list_(pa.string()))])),
    ("counts", pa.map_(pa.string(), pa.int32())),
])
SHOPS = ["a b", "100%+/é", None]


def rows(ids, price=1):
    moment = datetime.datetime(2024, 3, 1)
    return pa.Table.from_pylist([{
        "id": i, "shop": SHOPS[i % 3], "day": datetime.date(2024, 1, 1 + i % 2), "small": i % 100,
        "price": decimal.Decimal(price * i) / 100, "ratio": i / 7, "raw": bytes([i % 256]),
        "seen": moment + datetime.timedelta(microseconds=i), "local": moment - datetime.timedelta(hours=i),
        "box": {"kg": i / 2, "tags": ["x"] * (i % 3)} if i % 5 else None,
        "counts": [("n", i)] if i % 4 else [],
    } for i in ids], SCHEMA)


def merge():
    DeltaTable(path).merge(rows(range(900, 1300), price=3), "s.id = t.id", source_alias="s", target_alias="t") \
        .when_matched_update({"price": "s.price"}).when_not_matched_insert_all().execute()


def add_column():
    more = rows(range(2000, 2100))
    write_deltalake(path, more.append_column("note", pa.array(["new"] * len(more))), mode="append", schema_mode="merge")


def checkpoint_then_delete():
    DeltaTable(path).create_checkpoint()
    DeltaTable(path).delete("small = 7")


COMMITS = [
    lambda: write_deltalake(path, rows(range(1000)), partition_by=["shop", "day"]),
    lambda: DeltaTable(path).delete("id % 10 = 3"),
    merge,
    checkpoint_then_delete,
    add_column,
    lambda: DeltaTable(path).optimize.compact(),
    lambda: DeltaTable(path).update({"small": "0"}, predicate="id < 50"),
    lambda: DeltaTable(path).restore(1),
]

for commit, _ in zip(COMMITS, sys.stdin):
    commit()
    table = DeltaTable(path)
    pq.write_table(table.to_pyarrow_table(), expected)
    print(table.version(), flush=True)
