"""What the jobs share on top of a connection: its protocol, name resolution and our own tables."""
