"""Writes Delta tables whose data files use Parquet's rarer options.

usage: delta_encodings.py DIR

DIR/expected.parquet has the rows of each table in DIR/sound/. DIR/rotten has one changed byte in a page.
"""

import decimal
import pathlib
import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import convert_to_deltalake

root, chance, ids = pathlib.Path(sys.argv[1]), random.Random(1), range(10_000)


def price():
    if chance.random() < 0.8:
        return decimal.Decimal(chance.randrange(-10 ** chance.randint(1, 24), 10 ** 6)).scaleb(-3)


PRICE = pa.decimal128(27, 3)
ROWS = pa.table({
    "id": ids, "price": pa.array([None if i < 1500 else price() for i in ids], PRICE),
    "prices": pa.array([[price() for _ in range(i % 3)] if i % 7 else None for i in ids], pa.list_(PRICE)),
})


def write(name, **options):
    (root / name).mkdir(parents=True)
    pq.write_table(ROWS, root / name / "data.parquet", use_dictionary=False, write_page_checksum=True, data_page_size=2000, row_group_size=9000,
                   column_encoding={"price": "DELTA_BYTE_ARRAY", "prices.list.element": "DELTA_BYTE_ARRAY"}, **options)
    convert_to_deltalake(root / name)
    return root / name / "data.parquet"


pq.write_table(ROWS, root / "expected.parquet")
write("sound/pages-v1", compression="brotli")
write("sound/pages-v2", compression="zstd", data_page_version="2.0")

rotten = write("rotten", compression="none")
rotten.write_bytes(rotten.read_bytes().replace((5000).to_bytes(8, "little"), (5001).to_bytes(8, "little"), 1))
