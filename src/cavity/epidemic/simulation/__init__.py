"""The agent-based epidemic of thesis 7.4, and its control by testing (algorithm 7.1)."""
