"""OTLP/HTTP logs, in and out. This file imports nothing, so that a shipper stays light."""
