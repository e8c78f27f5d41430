import sys

from recsys.cli.entry_point import main

sys.exit(main())
