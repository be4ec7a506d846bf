"""The one HTTP layer: timeouts, retries, each host's pace, each service's quotas, and the private-address guard."""
