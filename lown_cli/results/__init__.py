"""The result, and the files that hold it: resuming, sidecars, the summary and exports."""
