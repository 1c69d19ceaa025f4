"""Looking at weights, and at values as a run computed them."""
