"""What `inspector` exports. Import it from there: this package is private like the others."""
