"""spark-submit [Spark options] jobs/offline.py --config FILE ..."""

import sys

from recevalspark.cli import main

sys.exit(main(["offline", *sys.argv[1:]]))
