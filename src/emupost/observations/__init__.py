"""Data to fit: mocks, and the noise of instruments."""
