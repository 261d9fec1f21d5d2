"""Runs tasks, on this machine or on Ray, and gives their results back in order."""
