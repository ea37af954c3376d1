"""WebSocket endpoints: the device link, page events, and the two ends of a connection."""
