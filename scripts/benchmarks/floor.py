"""The least that a nightly Spark job can do: start, read a log, group it once and write Parquet."""

import sys

from recevalspark.pipelines.session import start_session

log = start_session("floor").read.parquet(sys.argv[1])
log.groupBy("item_id").count().write.mode("overwrite").parquet(sys.argv[2])
print("done")
