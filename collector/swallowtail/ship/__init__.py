"""`swallowtail ship`: follows a host's logs, and sends their events to one collector or several.

One thread (`reader`) reads the logs into a spool on disk, and one for each collector (`link`,
`sender`) sends from it, so an outage stops neither the reading nor another collector. A shipper
runs on every host, so it imports neither the store nor the server.

The protocol is OTLP/HTTP, with these additions (see `otlp.progress` and `otlp.heartbeats`):

1. The shipper fetches the collector's registry and masking settings, and classifies with them.
2. It gives each event a uid that depends only on the event's file, line and text. The collector
   drops a uid that it has stored already, so sending an event twice is harmless.
3. Each request brings the read positions that go with its events, and the collector stores both in
   one transaction. Events leave the spool only when the collector has acknowledged them.
4. A shipper with a new spool asks for the positions that are stored under its host name, and goes
   on from there (`recovery.inherit`).
5. Each request names the last one that was acknowledged. A collector that lacks that one has lost
   data, and answers 409. The shipper then asks for the stored positions, and reads again from them
   for that collector alone (`rereading`). What its logs do not hold any more it announces as a
   loss. A collector that is new, or that a full spool has passed by, is served in the same way.
6. Heartbeats say that the shipper is alive, and bring the state of each log and any losses.

Events are numbered within their *stream*, which is one file under whatever name it has by now, or
one journal. Comparing those numbers tells a shipper how many events the collector has lost.
"""
