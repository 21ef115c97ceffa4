"""The most probable joint state."""
