"""The integer model that every trainer writes and every back end runs bit for bit."""
