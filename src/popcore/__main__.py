"""Entry point of `python -m popcore`."""

from popcore.cli import main

raise SystemExit(main())
