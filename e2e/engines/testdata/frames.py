"""frames.py polars|pyarrow q6 TWINS prints Q6's answer.
frames.py polars|pyarrow compare TWINS CSV prints whether the library reads the same table from both."""

import sys
from datetime import date

START, END = date(1994, 1, 1), date(1995, 1, 1)


def with_polars(task, twins, csv=None):
    import polars as pl

    scan = pl.scan_parquet(twins + "/*.parquet")
    if task == "compare":
        return scan.collect().equals(pl.read_csv(csv, try_parse_dates=True))
    rows = scan.filter(
        pl.col("l_shipdate").is_between(START, END, closed="left"),
        pl.col("l_discount").is_between(0.05, 0.07),
        pl.col("l_quantity") < 24,
    )
    return rows.select((pl.col("l_extendedprice") * pl.col("l_discount")).sum()).collect().item()


def with_pyarrow(task, twins, csv=None):
    import pyarrow.compute as pc
    import pyarrow.csv
    import pyarrow.dataset

    dataset = pyarrow.dataset.dataset(twins, format="parquet")
    if task == "compare":
        return dataset.to_table().equals(pyarrow.csv.read_csv(csv))
    shipped, discount = pc.field("l_shipdate"), pc.field("l_discount")
    wanted = (shipped >= START) & (shipped < END) & (discount >= 0.05) & (discount <= 0.07) & (pc.field("l_quantity") < 24)
    rows = dataset.to_table(columns={"revenue": pc.field("l_extendedprice") * discount}, filter=wanted)
    return pc.sum(rows["revenue"]).as_py()


print({"polars": with_polars, "pyarrow": with_pyarrow}[sys.argv[1]](*sys.argv[2:]))
