"""The process that shows one viewer one desktop session, and acts in it. `edge_agent.desktop.pipes` says how to run it.

Each job has a thread, so that none waits for another: commands, input, video, sound and events.
"""
