"""A connection's process with a shorter lease and less patience for consent."""

import runpy

from edge_agent.protocol import connections

connections.LEASE_S, connections.CONSENT_S = 6, 4
runpy.run_module("edge_agent.connections", run_name="__main__")
