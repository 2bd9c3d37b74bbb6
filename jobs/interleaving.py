"""spark-submit [Spark options] jobs/interleaving.py --config FILE ..."""

import sys

from recevalspark.cli import main

sys.exit(main(["interleaving", *sys.argv[1:]]))
