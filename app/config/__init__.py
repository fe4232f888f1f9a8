"""Named configuration, kept in immutable revisions."""
