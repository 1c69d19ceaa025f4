"""The backward operators, which the graphs of training hold."""
