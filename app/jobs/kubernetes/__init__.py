"""The program that a `kubernetes` job runs. Only that process imports the Kubernetes client."""

# With this exit status, the last line of output says what went wrong.
EXPLAINED_FAILURE = 3
