import sys

from crossdock._tools.cli.main import main

sys.exit(main())
