"""The Snowflake plug-in."""
