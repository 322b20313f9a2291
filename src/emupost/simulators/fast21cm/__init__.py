"""21cmFAST as a simulator."""
