"""The audit around a dbt build plans the comparisons that the project declares, and sums up all of its checks."""
