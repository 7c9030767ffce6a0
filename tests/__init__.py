"""The test suite; docs/testing.md says how it is put together."""
