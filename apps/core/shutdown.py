"""Whether this process has been asked to stop."""

import threading

# The health check says so, and all else goes on as usual.
announced = threading.Event()
# Nothing new is taken on. Whatever only waits, such as a long poll, should answer now.
begun = threading.Event()
