"""`python -m kernlint`."""

from kernlint.cli import main

raise SystemExit(main())
