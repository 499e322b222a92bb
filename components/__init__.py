"""Plain Python that knows nothing of Prefect, Hydra or MLflow."""
