"""The method `approx`: climb a ladder of methods, judge each answer, and keep the best."""
