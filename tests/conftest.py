"""What holds for every test."""

import signal

# A shell starts background jobs with Ctrl-C ignored, and the tests that send it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
