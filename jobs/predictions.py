"""spark-submit [Spark options] jobs/predictions.py --config FILE ..."""

import sys

from recevalspark.cli import main

sys.exit(main(["predictions", *sys.argv[1:]]))
