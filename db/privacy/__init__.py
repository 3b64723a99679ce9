"""The stored texts that redaction and erasure go through, and the record of erasures."""
