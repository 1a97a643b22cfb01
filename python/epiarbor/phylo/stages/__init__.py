"""Where sampled ancestors stand in a rooted tree, once the user has said who may be one."""
