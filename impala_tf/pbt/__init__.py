"""Population-based training of IMPALA: appendix F of the paper."""
