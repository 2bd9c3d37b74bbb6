"""spark-submit [Spark options] jobs/abtest.py --config FILE ..."""

import sys

from recevalspark.cli import main

sys.exit(main(["abtest", *sys.argv[1:]]))
