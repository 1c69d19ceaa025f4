"""Judging each rewrite where it is made: on the reference's operands, against that region's own rounding or grid."""
