import sys

from repomine.cli import main

sys.exit(main())
