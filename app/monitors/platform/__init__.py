"""One module for each platform that Tocsin can watch."""
