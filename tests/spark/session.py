"""Runs Spark SQL statements, given as JSON on stdin, and writes each one's rows to a file.

This runs in the environment that has PySpark, and imports nothing of Swallowtail's.
"""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession

SETTINGS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    # Far from UTC, so that an answer that depends on Spark's zone is wrong.
    "spark.sql.session.timeZone": "Pacific/Kiritimati",
}

if __name__ == "__main__":
    statements = json.load(sys.stdin)
    with SparkSession.builder.master("local[2]").config(map=SETTINGS).getOrCreate() as spark:
        answers = [[list(row) for row in spark.sql(each).collect()] for each in statements]
        result = {"version": spark.version, "answers": answers}
    Path(sys.argv[1]).write_text(json.dumps(result, default=str))
