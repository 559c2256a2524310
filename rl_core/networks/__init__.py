"""The parts that every algorithm's network is made of."""
