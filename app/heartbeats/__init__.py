"""URLs that something pings for as long as it is well."""
