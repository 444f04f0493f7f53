"""Files: data that users bring, and models that they keep."""
