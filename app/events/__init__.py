"""The one event shape, and the ledger of what became of each event."""
