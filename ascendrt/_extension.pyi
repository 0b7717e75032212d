__all__ = ["table"]

table: object
