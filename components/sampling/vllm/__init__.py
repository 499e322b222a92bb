"""Samples from vLLM over HTTP. vLLM is never imported, since its pins conflict with Prefect's."""
