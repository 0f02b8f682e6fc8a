"""Event-camera files and arrays, decoded piece by piece into one type of event."""
