"""REST routes of devices, their groups and their shares."""
