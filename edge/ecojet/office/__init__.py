"""The records, the page and MQTT. They have a process to themselves, so that none can delay a verdict."""
