"""put, get and their kin: where converters meet the store."""
