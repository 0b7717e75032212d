"""python -m ascendrt"""

import sys

from ascendrt._cli import main

if __name__ == "__main__":
    sys.exit(main())
