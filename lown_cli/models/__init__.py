"""One backbone, one tower and one loader, with a small file for each family."""
