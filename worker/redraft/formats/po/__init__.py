"""The parser of gettext PO catalogs. `catalog.py` and `untranslated.py` are the entry points."""
