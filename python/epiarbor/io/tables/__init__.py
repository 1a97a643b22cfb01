"""The one reader and writer of tables. It knows no genomics."""
