"""One pydantic model of arguments for each job."""
