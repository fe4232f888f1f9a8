"""What each event causes. No database, network, process or clock is used here."""
