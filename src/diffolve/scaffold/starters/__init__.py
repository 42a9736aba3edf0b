"""One working component for each slot. `new-plugin` copies the file and renames the class."""
