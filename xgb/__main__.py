"""`python -m xgb` is the command `ssxgb`."""

import sys

from xgb.cli import main

sys.exit(main())
