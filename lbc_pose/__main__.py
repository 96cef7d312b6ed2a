import sys

from lbc_pose.cli.main import main

sys.exit(main())
