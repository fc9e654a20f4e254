"""Log densities that users write as functions: plain, vectorized, compiled or traced."""
