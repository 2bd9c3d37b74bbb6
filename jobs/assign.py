"""spark-submit [Spark options] jobs/assign.py --config FILE ..."""

import sys

from recevalspark.cli import main

sys.exit(main(["assign", *sys.argv[1:]]))
