"""While one alert fires, others that it explains stay quiet."""
