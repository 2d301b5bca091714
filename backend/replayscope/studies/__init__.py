"""Many runs on the same seeds, compared."""
