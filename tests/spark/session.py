"""Runs Spark SQL statements, given as JSON on stdin, on the Connect server that is named.

It prints each one's rows. It imports nothing of Swallowtail's, as a user's own session would not.
"""

import json
import sys

from pyspark.sql import SparkSession

if __name__ == "__main__":
    spark = SparkSession.builder.remote(sys.argv[1]).create()
    answers = [[list(row) for row in spark.sql(each).collect()] for each in json.load(sys.stdin)]
    spark.stop()
    print(json.dumps(answers, default=str))
