"""The daemon: MQTT in; events, the journal, metrics and the page out."""
