"""PostgreSQL: connections, tables, and the queries that several features share."""
