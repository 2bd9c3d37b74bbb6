from recevalspark.cli import main

raise SystemExit(main())
