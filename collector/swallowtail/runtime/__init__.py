"""The running process: the loop that repeats the pipeline's step, and everything around it."""
