"""Runs one SQL statement for each line of standard input, and answers on descriptor 3."""

import json
import os
import sys

from pyspark.sql import SparkSession

builder = SparkSession.builder
for setting in sys.argv[1:]:
    builder = builder.config(*setting.split("=", 1))
spark = builder.getOrCreate()
spark.sparkContext.setLogLevel("ERROR")

with os.fdopen(3, "w") as replies:
    for line in sys.stdin:
        try:
            rows = spark.sql(json.loads(line)).collect()
            reply = {"rows": [["NULL" if value is None else str(value) for value in row] for row in rows]}
        except Exception as error:
            reply = {"error": str(error)[:4000]}
        print(json.dumps(reply), file=replies, flush=True)
spark.stop()
