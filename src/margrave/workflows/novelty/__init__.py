"""Alerts on rows unlike the normal ones: a one-class SVM, with a threshold that keeps to a false-alarm rate."""
