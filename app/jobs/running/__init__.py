"""Running a job's commands on a worker. Nothing here touches the database."""
