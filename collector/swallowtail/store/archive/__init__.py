"""The SQL over the archive's files, and the two engines that run it."""
