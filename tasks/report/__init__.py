"""The last stage: writing results into the summary, MLflow and its model registry."""
