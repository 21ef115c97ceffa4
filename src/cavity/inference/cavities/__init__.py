"""Loop-corrected BP (Mooij and Kappen): a table for the cavity that each variable leaves."""
