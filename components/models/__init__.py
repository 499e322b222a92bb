"""Finds, builds and loads the model that is trained, and renders chats for it."""
