"""The job file, and the one pipeline that every run goes through."""
