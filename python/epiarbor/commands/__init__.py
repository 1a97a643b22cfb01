"""A folder for each command: its options, its run, its result and its page."""
