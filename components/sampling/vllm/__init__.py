"""vLLM as a separate process, over HTTP. It is never imported: its pins clash with Prefect's."""
