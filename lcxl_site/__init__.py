"""Settings, routes, the `lcxl` command and the runtimes."""

import gc

# The collector's, which a process that stays goes back to once it has started.
USUAL_THRESHOLDS = gc.get_threshold()
