"""The searches of a study: what each may try, its replay on stored replies, and its likely size."""
