"""The console: web pages and a JSON API for seeing and steering an installation."""
