"""The reject controller as the station sees it. The firmware's header is generated from these definitions."""
