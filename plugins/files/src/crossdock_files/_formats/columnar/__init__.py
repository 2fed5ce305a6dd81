"""Parquet, Arrow IPC and ORC, which state their own schema."""
