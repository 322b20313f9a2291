"""The study file. Nothing here imports anything heavier than pydantic: every cluster job reads it again."""
