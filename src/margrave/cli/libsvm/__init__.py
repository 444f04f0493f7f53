"""What the commands `svm-train` and `svm-predict` do, in the manner of LIBSVM's own."""
