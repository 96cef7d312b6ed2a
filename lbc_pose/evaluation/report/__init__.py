"""Result files, pages and pictures."""
