"""The one gate between anyone and a device."""
