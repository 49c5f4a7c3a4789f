"""Types and signatures: what `milane check` accepts, against coremltools."""
