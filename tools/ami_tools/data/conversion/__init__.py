"""`ami data convert`: one writer for each format that ami exports."""
