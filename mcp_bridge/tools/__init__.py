"""The tools, with one module for each feature. `base.py` says how a tool is declared."""
