"""spark-submit [Spark options] jobs/replay.py --config FILE ..."""

import sys

from recevalspark.cli import main

sys.exit(main(["replay", *sys.argv[1:]]))
