"""From a study to its jobs, their resources and their cost."""
