"""Read-only views across features: explanations, timelines, the overview and health."""
