"""The source for records that arrive over OTLP, from applications and from shippers.

A request takes this way:

1. `routes` or `grpc_service` checks it, on the listener's thread. `intake` has it decoded as
   `signals` declares. A sender that is turned away is noted in `refusals`.
2. It waits in `queue` until the collector's next step.
3. `source` takes it from there, and `dedup` puts each of its records into the batch once.
4. The sender gets its answer when that batch is committed.

The other modules keep the books on shippers. `swallowtail.ship` explains their protocol.
"""
