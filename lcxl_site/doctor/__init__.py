"""`lcxl doctor`: what is wrong with this Manager, and how to mend it. It contacts only what the settings name."""
