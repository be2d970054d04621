"""Running evaluations: protocols, caching, parallel work, reports and the papers' tables."""
