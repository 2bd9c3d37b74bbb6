"""spark-submit [Spark options] jobs/funnel.py --config FILE ..."""

import sys

from recevalspark.cli import main

sys.exit(main(["funnel", *sys.argv[1:]]))
