"""Peak files, and tables that hold the peaks of many libraries."""
