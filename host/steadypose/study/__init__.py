"""A study: many participants' trials, from their folders to one table."""
