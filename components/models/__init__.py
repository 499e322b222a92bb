"""Finding, building and loading the model that is trained."""
