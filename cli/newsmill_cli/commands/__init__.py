"""One module for each family of commands. Each imports what it runs only when it runs."""
