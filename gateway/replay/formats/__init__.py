"""A reader for each format of recording. `table.py` lists them."""
