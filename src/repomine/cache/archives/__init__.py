"""Makes a clone from zip and tar archives. It is imported only when a run has one."""
