"""What `fit` and `refit` share: their options, the fit request and its report."""
