"""Users' tables: the one text reader, and runs that were made elsewhere."""
