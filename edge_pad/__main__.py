import sys

from edge_pad._cli import main

sys.exit(main())
