"""`epiarbor switches`: the regions whose replication timing differs."""
