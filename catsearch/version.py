"""The version, apart from `__init__` so that any module can import it."""

__version__ = "0.3.0"
