"""Run as a script by `python -I -S`, which knows of no installed package."""

import sys

sys.path.append(__file__.rsplit("/", 3)[0])

from edge_agent.supervisor.server import serve

serve()
