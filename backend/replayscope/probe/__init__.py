"""Lives beside a buffer, on the training thread: reports what it sees and obeys controls."""
