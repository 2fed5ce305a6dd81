import sys

from crossdock._cli.main import main

sys.exit(main())
