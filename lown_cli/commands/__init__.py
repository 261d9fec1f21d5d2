"""Click commands. They hold no logic, and import torch only once they have work."""
