import sys

from ecojet.cli.main import main

sys.exit(main())
