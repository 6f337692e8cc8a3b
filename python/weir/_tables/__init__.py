"""The table sinks. Nothing here is public. target.py has the protocol that all three follow."""
