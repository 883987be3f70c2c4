"""The simulated transport: a fabric of agents that exchange real MADs."""
