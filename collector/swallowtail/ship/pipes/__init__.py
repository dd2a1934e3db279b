"""What a shipper needs for pipes, which have no position and cannot be read again."""
