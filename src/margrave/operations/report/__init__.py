"""`report`: one page on a fitted model, from its findings to its size."""
