"""Writes partitions through one mount and reads them through another; then reads a table that S3 cannot list."""
import json
import sys

from pyspark.sql import SparkSession

writer, reader, scratch = sys.argv[1:]
spark = (
    SparkSession.builder.master("local[2]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.sql.shuffle.partitions", "2")
    .config("spark.sql.warehouse.dir", scratch)
    .getOrCreate()
)
spark.sparkContext.setLogLevel("OFF")


def digest(frame):
    return list(frame.selectExpr("count(*)", "bit_xor(xxhash64(id, label, cast(p as bigint)))").first())


written, read = [], []
for rows in (9000, 2):
    frame = spark.range(0, rows, numPartitions=2).selectExpr("id", "'row ' || id as label", "id % 3 as p")
    frame.write.partitionBy("p").mode("overwrite").parquet(f"{writer}/parquet")
    frame.write.partitionBy("p").mode("overwrite").csv(f"{writer}/csv", header=True)
    for path in ("parquet", "@parquet/csv"):
        written.append(digest(frame))
        read.append(digest(spark.read.parquet(f"{reader}/{path}")))

broken = []
for count in (
    lambda: spark.read.schema("n long").parquet(f"{reader}/@parquet/unlistable").count(),
    lambda: spark.read.schema("n long").csv(f"{reader}/unlistable", header=True).count(),
):
    try:
        broken.append(f"{count()} rows")
    except Exception as error:
        broken.append(str(error)[:2000])
print(json.dumps({"written": written, "read": read, "broken": broken}))
