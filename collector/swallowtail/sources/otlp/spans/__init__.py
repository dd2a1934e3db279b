"""Makes one event of each exception, however many spans and log records of its trace repeat it.

`reading` finds the exceptions in a request, `mentions` says which are the same, and `merging` puts
them into a batch.
"""
