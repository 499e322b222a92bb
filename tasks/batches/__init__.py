"""Where a phase's batches come from. There is a module for each value of its `batches`."""
