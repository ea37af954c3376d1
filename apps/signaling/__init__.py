"""WebSocket endpoints: the device link and page events."""
