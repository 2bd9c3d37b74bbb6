"""spark-submit [Spark options] jobs/split.py --config FILE ..."""

import sys

from recevalspark.cli import main

sys.exit(main(["split", *sys.argv[1:]]))
