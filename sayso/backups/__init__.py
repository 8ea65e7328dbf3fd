"""A copy of the database, the files and the keys, and the way back from one."""
