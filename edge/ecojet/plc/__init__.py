"""The Modbus TCP server. It has a process to itself, so that no client can delay a verdict."""
