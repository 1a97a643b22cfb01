"""Result folders and their pages."""
