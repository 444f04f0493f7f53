"""What the other compiled loops share: vector registers, access to rows, and handling of Ctrl-C."""
