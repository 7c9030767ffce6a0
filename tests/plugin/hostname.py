"""Airflow's processes go by this name. By default they would look up the machine's own, and call each other by it."""


def loopback():
    return "127.0.0.1"
