"""The program on each device. It never imports Django."""
